"""Interactive figures that work on a static page.

Each control of such a figure has only a few values. So every state can be drawn beforehand, and the page's script
(site/explorable.js) only has to show the one that the reader chooses.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from .markup import Figure, Panes, draw, with_terms


@dataclass(frozen=True)
class Switch:
    """A control that is on or off. Its value is True or False."""

    label: str
    """The text beside the control."""
    start: bool = False
    """Whether it is on at first."""
    kind = "switch"
    """Tells the template which kind of control to draw."""
    values = (False, True)
    """Off and on."""


@dataclass(frozen=True)
class Choice:
    """A control that picks one of several texts. It starts at the first, unless `start` names another."""

    label: str
    """The text beside the control."""
    values: Sequence[str]
    """The texts to pick from."""
    start: str | None = None
    """The text that is picked at first."""
    kind = "choice"
    """Tells the template which kind of control to draw."""


@dataclass(frozen=True)
class Steps:
    """A slider over whole numbers. It starts at the first, unless `start` names another."""

    label: str
    """The text beside the control."""
    values: Sequence[int]
    """The numbers at which the slider stops."""
    start: int | None = None
    """The number at which it stands at first."""
    buttons: bool = True
    """Whether the site shows Back and Next buttons beside the slider."""
    kind = "steps"
    """Tells the template which kind of control to draw."""


@dataclass(frozen=True)
class InteractiveFigure:
    """A figure with controls, and the function that draws it.

    A state is a list with one index for each control. The index says which of that control's `values` is chosen.
    """

    name: str
    """The figure's id on its page."""
    controls: Mapping[str, Switch | Choice | Steps]
    """The controls, each under the name of the argument that `render` receives."""
    render: Callable[..., Panes | None]
    """Takes the value of each control as a keyword argument, and returns the panes to show.

    Screen readers announce the pane named "status". For a step past the end, the function may return None.
    """
    poster: Mapping[str, object] | None = None
    """The values of the controls for a reader without JavaScript. Any other control is at its start."""
    length: Callable[..., int] | None = None
    """For a figure whose examples differ in length. Its last control must be `Steps`.

    Takes the values of the other controls, and returns how many steps that example has. When the reader picks another
    example, the figure goes back to the first step.
    """

    def values(self, state: Sequence[int]) -> dict[str, Any]:
        """Return the value of each control in a state, by the control's name."""
        values = {}
        for (name, control), index in zip(self.controls.items(), state, strict=True):
            values[name] = control.values[index]
        return values

    def state(self, values: Mapping[str, object]) -> list[int]:
        """Return the state in which the controls have these values. Any other control is at its start."""
        state = []
        for name, control in self.controls.items():
            value = values.get(name, control.start)
            if value is None:
                state.append(0)
            else:
                state.append(list[object](control.values).index(value))
        return state

    def panes(self, state: Sequence[int]) -> dict[str, str] | None:
        """Return the HTML of each pane in a state, or None if that is a step past the end of its example."""
        values = self.values(state)
        if self._is_past_the_end(state):
            return None
        panes = self.render(**values)
        if panes is None:
            return None
        return {name: _pane_html(pane) for name, pane in panes.items()}

    def nearest_panes(self, state: Sequence[int]) -> dict[str, str]:
        """Return the panes of a state. If its step is past the end of its example, return those of the last step."""
        *example, step = state
        while step >= 0:
            panes = self.panes([*example, step])
            if panes is not None:
                return panes
            step -= 1
        return {}

    def _is_past_the_end(self, state: Sequence[int]) -> bool:
        if self.length is None:
            return False
        example = self.values(state)
        example.popitem()  # the last control is the step
        return state[-1] >= self.length(**example)

    def _all_states(self) -> Iterator[tuple[int, ...]]:
        return product(*(range(len(control.values)) for control in self.controls.values()))

    def with_one_state(self, state: Sequence[int] | None) -> Figure:
        """Return the figure for a page in which Python runs, with only one state drawn. The page asks for the others.

        `state` is where the reader left the controls. After an edit a control may be shorter, and then goes to its end.
        """
        if state is None or len(state) != len(self.controls):
            state = self.state({})
        last_indexes = [len(control.values) - 1 for control in self.controls.values()]
        state = [min(index, last_index) for index, last_index in zip(state, last_indexes, strict=True)]
        keys = [_state_key(other) for other in self._all_states() if not self._is_past_the_end(other)]
        return draw(
            "parts.explorable",
            figure=self,
            start_key=_state_key(state),
            poster_values=self.values(state),
            poster_panes=self.nearest_panes(state),
            pane_indexes_by_state=dict.fromkeys(keys, ()),
            stored_panes=[],
            linked=False,
        )

    def with_all_states(self, *, linked: bool = True) -> Figure:
        """Return the figure for a static page, with all of its states in it.

        A `linked` figure keeps its state in the page's URL, so that the reader can share it.
        """
        # Many states share a pane. So each distinct pane is stored once, and a state lists the indexes of its panes.
        index_by_html: dict[str, int] = {}
        pane_indexes_by_state: dict[str, list[int]] = {}
        for state in self._all_states():
            panes = self.panes(state)
            if panes is None:
                continue
            pane_indexes = []
            for html in panes.values():
                pane_indexes.append(index_by_html.setdefault(html, len(index_by_html)))
            pane_indexes_by_state[_state_key(state)] = pane_indexes

        poster_state = self.state(self.poster or {})
        return draw(
            "parts.explorable",
            figure=self,
            start_key=_state_key(self.state({})),
            poster_values=self.values(poster_state),
            poster_panes=self.panes(poster_state),
            pane_indexes_by_state=pane_indexes_by_state,
            stored_panes=list(index_by_html),
            linked=linked,
        )


def _pane_html(pane: Figure | str) -> str:
    if isinstance(pane, Figure):
        return pane.html
    return with_terms(pane)


def _state_key(state: Sequence[int]) -> str:
    """Return a state as the page's script and its URL write it, such as "0.2"."""
    return ".".join(map(str, state))
