"""The quiz: read from quiz/questions.toml, dealt so that no position is a good guess, and shown."""

import random
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import marimo as mo
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ... import assets
from ...contract import Grade
from ...report.markup import draw
from ...wire.errors import ParseError, explain


class Option(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    text: str
    correct: bool = False
    why: str


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    exchange: list[tuple[str, str]] = []
    prompt: str
    lesson: str
    anchor: str = ""
    """The id of the passage, in that lesson, that explains the answer."""
    grade: Grade
    option: list[Option] = Field(min_length=4, max_length=4)

    @property
    def link(self) -> str:
        return f"{self.lesson}.html#{self.anchor}".removesuffix("#")

    @model_validator(mode="after")
    def _one_right_answer(self) -> Self:
        if sum(each.correct for each in self.option) != 1:
            raise ValueError("exactly one option must be correct")
        return self


class _File(BaseModel):
    question: list[Question] = Field(min_length=5, max_length=5)


def load(path: Path = assets.ROOT / "quiz" / "questions.toml") -> list[Question]:
    try:
        return _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig"))).question
    except ValidationError as error:
        raise ParseError(f"{path}: {explain(error, '')}") from None
    except ValueError as error:
        raise ParseError(f"{path}: {error}") from None


def deal(questions: list[Question], seed: int) -> list[Question]:
    """Shuffled options. Right answers take the four positions in turn, so none holds more than two of the five."""
    chance = random.Random(seed)
    positions = chance.sample([*range(4), chance.randrange(4)], 5)
    dealt = []
    for question, position in zip(questions, positions, strict=False):
        options = chance.sample([each for each in question.option if not each.correct], 3)
        options.insert(position, next(each for each in question.option if each.correct))
        dealt.append(question.model_copy(update={"option": options}))
    return dealt


@dataclass(frozen=True)
class Round:
    """One attempt. `settled` holds the questions that earlier attempts got right."""

    questions: list[Question]
    number: int = 0
    settled: frozenset[str] = frozenset()

    @property
    def open(self) -> list[Question]:
        return [each for each in deal(self.questions, self.number) if each.id not in self.settled]

    def ui(self) -> mo.ui.dictionary:
        options = {each.id: {option.text.replace("`", ""): option for option in each.option} for each in self.open}
        return mo.ui.dictionary({name: mo.ui.radio(choices) for name, choices in options.items()})

    def after(self, picks: mo.ui.dictionary) -> "Round":
        right = {name for name, pick in picks.value.items() if isinstance(pick, Option) and pick.correct}
        return Round(self.questions, self.number + 1, self.settled | right)

    def afresh(self) -> "Round":
        return Round(self.questions, self.number + 1)

    def view(
        self, picks: mo.ui.dictionary, submit: mo.ui.run_button, retry: mo.ui.button, again: mo.ui.button | None = None
    ) -> "_View":
        return _View(self, picks, submit, retry, again)


@dataclass(frozen=True)
class _View:
    round: Round
    picks: mo.ui.dictionary
    submit: mo.ui.run_button
    retry: mo.ui.button
    again: mo.ui.button | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "_marked", self.submit.value)  # a run button springs back once its cells have run

    def _display_(self) -> object:
        marked, total = vars(self)["_marked"], len(self.round.questions)
        shown: list[object] = []
        numbers = {each.id: number for number, each in enumerate(self.round.questions, 1)}
        for question in self.round.open:
            shown += [draw("quiz.prompt", question, numbers[question.id]), self.picks.elements[question.id]]
            if marked and (pick := self.picks.value[question.id]):
                shown.append(draw("quiz.why", question, pick))
        if not marked:
            return mo.vstack([*shown, self.submit])
        score = len(self.round.after(self.picks).settled)
        buttons = [self.retry] if score < total else []
        if self.again is not None:
            buttons.append(self.again)
        return mo.vstack([*shown, draw("quiz.score", score, total), mo.hstack(buttons, justify="start")])

    def __html__(self) -> str:
        return draw("quiz.page", self.round.open).html
