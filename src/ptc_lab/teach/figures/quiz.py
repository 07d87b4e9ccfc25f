"""The quiz that follows lesson 5: load quiz/questions.toml, shuffle the options, and show and score the questions.

This module scores the quiz in a notebook. On the site, site/quiz.js does.
"""

import random
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import marimo as mo
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ... import assets
from ...contract import Grade
from ...report.markup import draw
from ...wire.errors import ParseError, describe_validation_error

QUESTIONS_FILE = assets.ROOT / "quiz" / "questions.toml"
QUESTION_COUNT = 5
OPTION_COUNT = 4


class QuizOption(BaseModel):
    """One of the answers that the reader can pick."""

    model_config = ConfigDict(extra="forbid")

    id: str
    text: str
    correct: bool = False
    why: str
    """The explanation that the reader sees after picking this option."""


class QuizQuestion(BaseModel):
    """A question, as a `[[question]]` table of the file gives it."""

    model_config = ConfigDict(extra="forbid")

    id: str
    exchange: list[tuple[str, str]] = []
    """The situation that the question is about, as rows of a label and a text."""
    prompt: str
    lesson: str
    """The page that explains the answer, without ".html"."""
    anchor: str = ""
    """The id of the section on that page."""
    grade: Grade
    """How good the evidence for the right answer is."""
    options: list[QuizOption] = Field(alias="option", min_length=OPTION_COUNT, max_length=OPTION_COUNT)

    @property
    def link(self) -> str:
        """The address of the section that explains the answer."""
        if self.anchor:
            return f"{self.lesson}.html#{self.anchor}"
        return f"{self.lesson}.html"

    @model_validator(mode="after")
    def _require_one_correct_option(self) -> Self:
        if sum(option.correct for option in self.options) != 1:
            raise ValueError("exactly one option must be correct")
        return self


class _QuizFile(BaseModel):
    questions: list[QuizQuestion] = Field(alias="question", min_length=QUESTION_COUNT, max_length=QUESTION_COUNT)


def load_questions(path: Path = QUESTIONS_FILE) -> list[QuizQuestion]:
    """Read and validate the questions. A mistake in the file raises a ParseError that says where it is."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return _QuizFile.model_validate(content).questions
    except ValidationError as error:
        raise ParseError(f"{path}: {describe_validation_error(error, '')}") from None
    except ValueError as error:
        raise ParseError(f"{path}: {error}") from None


def shuffle_options(questions: list[QuizQuestion], seed: int) -> list[QuizQuestion]:
    """Return copies of the questions with their options shuffled.

    Each of the four positions holds the right answer once, and one of them holds it twice. So a reader who always
    picks the same position scores at most two out of five.
    """
    generator = random.Random(seed)
    indexes = [*range(OPTION_COUNT), generator.randrange(OPTION_COUNT)]
    correct_indexes = generator.sample(indexes, QUESTION_COUNT)

    shuffled_questions = []
    for question, correct_index in zip(questions, correct_indexes, strict=False):
        correct_option = next(option for option in question.options if option.correct)
        wrong_options = [option for option in question.options if not option.correct]
        options = generator.sample(wrong_options, len(wrong_options))
        options.insert(correct_index, correct_option)
        shuffled_questions.append(question.model_copy(update={"options": options}))
    return shuffled_questions


@dataclass(frozen=True)
class QuizRound:
    """One attempt at the quiz. A retry is a new round that leaves out the questions that are already solved."""

    questions: list[QuizQuestion]
    number: int = 0
    """How many rounds came before. It seeds the shuffle, so that each round has its own order."""
    solved_ids: frozenset[str] = frozenset()
    """The ids of the questions that earlier rounds got right."""

    @property
    def unsolved_questions(self) -> list[QuizQuestion]:
        """The questions that this round asks, with their options shuffled."""
        questions = shuffle_options(self.questions, seed=self.number)
        return [question for question in questions if question.id not in self.solved_ids]

    def create_radio_groups(self) -> mo.ui.dictionary:
        """Create the radio buttons for each question of this round, by question id."""
        radio_groups: dict[str, Any] = {}
        for question in self.unsolved_questions:
            # A radio button's label cannot show code, so the backticks are removed.
            options_by_label = {option.text.replace("`", ""): option for option in question.options}
            radio_groups[question.id] = mo.ui.radio(options_by_label)
        return mo.ui.dictionary(radio_groups)

    def solved_ids_after(self, picks: mo.ui.dictionary) -> frozenset[str]:
        """Return the ids of all solved questions, including those that the reader's picks get right."""
        solved_ids = set(self.solved_ids)
        for question_id, pick in picks.value.items():
            if isinstance(pick, QuizOption) and pick.correct:
                solved_ids.add(question_id)
        return frozenset(solved_ids)

    def retry_misses(self, picks: mo.ui.dictionary) -> "QuizRound":
        """Return the next round, which asks only the questions that are still unsolved."""
        return QuizRound(self.questions, self.number + 1, self.solved_ids_after(picks))

    def start_again(self) -> "QuizRound":
        """Return the next round, which asks every question again."""
        return QuizRound(self.questions, self.number + 1)


class QuizView:
    """A round of the quiz with its marimo controls, as the output of a cell."""

    def __init__(
        self,
        quiz_round: QuizRound,
        picks: mo.ui.dictionary,
        *,
        submit_button: mo.ui.run_button,
        retry_button: mo.ui.button,
        restart_button: mo.ui.button,
    ) -> None:
        self._round = quiz_round
        self._picks = picks
        self._submit_button = submit_button
        self._retry_button = retry_button
        self._restart_button = restart_button
        # Read the value at once, because marimo resets a run button when the cells that use it have run.
        self._is_submitted = submit_button.value

    def _display_(self) -> object:
        """Show the questions in a notebook. Once they are submitted, show the explanations and the score too."""
        elements: list[object] = []
        for question in self._round.unsolved_questions:
            elements += self._question_elements(question)

        if self._is_submitted:
            elements += self._score_elements()
        else:
            elements.append(self._submit_button)
        return mo.vstack(elements)

    def __html__(self) -> str:
        """Return the HTML for the site."""
        return draw("quiz.page", self._round.unsolved_questions).html

    def _question_elements(self, question: QuizQuestion) -> list[object]:
        # A question keeps its number in a retry.
        all_ids = [original.id for original in self._round.questions]
        number = all_ids.index(question.id) + 1
        elements: list[object] = [draw("quiz.prompt", question, number), self._picks.elements[question.id]]

        if self._is_submitted:
            pick = self._picks.value[question.id]
            if pick is not None:
                elements.append(draw("quiz.explanation", question, pick))
        return elements

    def _score_elements(self) -> list[object]:
        score = len(self._round.solved_ids_after(self._picks))
        total = len(self._round.questions)
        buttons = []
        if score < total:
            buttons.append(self._retry_button)
        buttons.append(self._restart_button)
        return [draw("quiz.score", score, total), mo.hstack(buttons, justify="start")]
