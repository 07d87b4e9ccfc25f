"""A figure with a few finite controls. marimo renders one state at a time; the site renders them all beforehand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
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

    `poster` holds the values that a reader without JavaScript sees. Where examples differ in length, the last control
    is Steps, and `length` says from the other controls' values how many of its steps there are. A new example then
    starts at its first step. `render` may instead return None for a step past the end.
    """

    name: str
    controls: Mapping[str, Switch | Choice | Steps]
    render: Callable[..., Panes | None]
    poster: Mapping[str, object] | None = None
    length: Callable[..., int] | None = None

    def ui(self) -> mo.ui.dictionary:
        """All the controls, but for the slider of a figure with a `length`."""
        shown = list(self.controls.items())[: -1 if self.length else None]
        return mo.ui.dictionary({name: control.ui() for name, control in shown})

    def slider(self, knobs: mo.ui.dictionary) -> Any:
        """For a figure with a `length`. Call it in a cell of its own, which then runs again for each new example."""
        steps = list(self.controls.values())[-1]
        assert self.length and isinstance(steps, Steps)
        return replace(steps, values=steps.values[: self.length(**knobs.value)]).ui()

    def view(self, knobs: mo.ui.dictionary, slider: Any = None) -> "View":
        return View(self, knobs, slider)

    def values(self, state: Sequence[int]) -> dict[str, Any]:
        return {name: control.values[at] for (name, control), at in zip(self.controls.items(), state, strict=True)}

    def panes(self, state: Sequence[int]) -> dict[str, str] | None:
        values = self.values(state)
        if self.length and state[-1] >= self.length(**dict(list(values.items())[:-1])):
            return None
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
    slider: Any = None

    def _display_(self) -> object:
        values, shown = dict(self.knobs.value), list(self.knobs.elements.values())
        if self.slider is not None:
            values[list(self.figure.controls)[-1]] = self.slider.value
            shown.append(self.slider)
        state = self.figure.state(values)
        while (panes := self.figure.panes(state)) is None:
            state[-1] -= 1
        controls = mo.hstack(shown, justify="start", wrap=True, gap=1.5)
        return mo.vstack([controls, draw("parts.panes", panes)])

    def __html__(self) -> str:
        """Every state, with each distinct pane stored once."""
        figure = self.figure
        stored: dict[str, int] = {}
        states = {}
        for state in product(*(range(len(control.values)) for control in figure.controls.values())):
            if (panes := figure.panes(state)) is not None:
                states[".".join(map(str, state))] = [stored.setdefault(html, len(stored)) for html in panes.values()]
        poster = figure.state(figure.poster or {})
        shown = figure.values(poster), figure.panes(poster)
        return draw("parts.explorable", figure, figure.state({}), *shown, states, list(stored)).html
