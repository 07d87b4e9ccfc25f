"""A figure with a few finite controls, and all its states as one piece of HTML."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from .markup import Figure, Panes, draw, with_terms


@dataclass(frozen=True)
class Switch:
    label: str
    start: bool = False
    kind = "switch"
    values = (False, True)


@dataclass(frozen=True)
class Choice:
    """Its value is the option's text."""

    label: str
    values: Sequence[str]
    start: str | None = None
    kind = "choice"


@dataclass(frozen=True)
class Steps:
    """A slider over whole numbers. With `buttons`, the site adds Back and Next."""

    label: str
    values: Sequence[int]
    start: int | None = None
    buttons: bool = True
    kind = "steps"


@dataclass(frozen=True)
class States:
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

    def every_state(self, *, linked: bool = True) -> Figure:
        """Each distinct pane is stored once. A `linked` figure keeps its state in the page's address."""
        stored: dict[str, int] = {}
        states = {}
        for state in product(*(range(len(control.values)) for control in self.controls.values())):
            if (panes := self.panes(state)) is not None:
                states[".".join(map(str, state))] = [stored.setdefault(html, len(stored)) for html in panes.values()]
        poster = self.state(self.poster or {})
        shown = self.values(poster), self.panes(poster)
        return draw("parts.explorable", self, self.state({}), *shown, states, list(stored), linked)
