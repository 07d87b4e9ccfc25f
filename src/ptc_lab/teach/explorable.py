"""A figure with a few finite controls. marimo renders one state at a time; the site renders them all beforehand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import marimo as mo

from ..report.markup import Figure, Panes, draw, with_terms


@dataclass(frozen=True)
class Switch:
    label: str
    start: bool = False
    kind = "switch"
    values = (False, True)

    def ui(self) -> Any:
        return mo.ui.switch(self.start, label=self.label)


@dataclass(frozen=True)
class Choice:
    """Its value is the option's text."""

    label: str
    values: Sequence[str]
    start: str | None = None
    kind = "choice"

    def ui(self) -> Any:
        return mo.ui.radio(list(self.values), self.start or self.values[0], label=f"**{self.label}**", inline=True)


@dataclass(frozen=True)
class Steps:
    """A slider over whole numbers. With `buttons`, the site adds Back and Next."""

    label: str
    values: Sequence[int]
    start: int | None = None
    buttons: bool = True
    kind = "steps"

    def ui(self) -> Any:
        start = self.values[0] if self.start is None else self.start
        return mo.ui.slider(steps=list(self.values), value=start, label=f"**{self.label}**", show_value=True)


@dataclass(frozen=True)
class Explorable:
    """`render` takes the controls' values by name, and returns named panes. The pane `status` is read aloud.

    It returns None for a step past the end, where examples differ in length. `poster` holds the values that a reader
    without JavaScript sees.
    """

    name: str
    controls: Mapping[str, Switch | Choice | Steps]
    render: Callable[..., Panes | None]
    poster: Mapping[str, object] | None = None

    def ui(self) -> mo.ui.dictionary:
        return mo.ui.dictionary({name: control.ui() for name, control in self.controls.items()})

    def view(self, knobs: mo.ui.dictionary) -> "View":
        return View(self, knobs)

    def panes(self, state: Sequence[int]) -> dict[str, str] | None:
        values = {name: control.values[at] for (name, control), at in zip(self.controls.items(), state, strict=True)}
        if (panes := self.render(**values)) is None:
            return None
        return {name: each.html if isinstance(each, Figure) else with_terms(each) for name, each in panes.items()}

    def state(self, values: Mapping[str, object]) -> list[int]:
        """Positions for the given values, and the starting position of every other control."""
        chosen = [(list(each.values), values.get(name, each.start)) for name, each in self.controls.items()]
        return [0 if value is None else options.index(value) for options, value in chosen]


@dataclass(frozen=True)
class View:
    figure: Explorable
    knobs: mo.ui.dictionary

    def _display_(self) -> object:
        state = self.figure.state(self.knobs.value)
        while (panes := self.figure.panes(state)) is None:
            state[-1] -= 1
        controls = mo.hstack(list(self.knobs.elements.values()), justify="start", wrap=True, gap=1.5)
        return mo.vstack([controls, draw("parts.panes", panes)])

    def __html__(self) -> str:
        """Every state, with each distinct pane stored once."""
        figure = self.figure
        stored: dict[str, int] = {}
        states = {}
        for state in product(*(range(len(control.values)) for control in figure.controls.values())):
            if (panes := figure.panes(state)) is not None:
                states[".".join(map(str, state))] = [stored.setdefault(html, len(stored)) for html in panes.values()]
        poster = figure.panes(figure.state(figure.poster or {}))
        return draw("parts.explorable", figure, figure.state({}), poster, states, list(stored)).html
