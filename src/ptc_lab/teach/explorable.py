"""A figure's controls in marimo, which renders one state at a time. The site renders them all beforehand."""

from dataclasses import dataclass, replace
from typing import Any

import marimo as mo

from ..report.figure_states import Choice, States, Steps, Switch
from ..report.markup import draw


def _knob(control: Switch | Choice | Steps) -> Any:
    if isinstance(control, Switch):
        return mo.ui.switch(control.start, label=control.label)
    label, values = f"**{control.label}**", list[Any](control.values)
    start = values[0] if control.start is None else control.start
    if isinstance(control, Choice) and len(values) > 6:  # marimo's row of radio buttons does not wrap
        return mo.ui.dropdown(values, str(start), allow_select_none=False, label=label)
    if isinstance(control, Choice):
        return mo.ui.radio(values, str(start), label=label, inline=True)
    return mo.ui.slider(steps=values, value=int(start), label=label, show_value=True)


class Explorable(States):
    def ui(self) -> mo.ui.dictionary:
        """All the controls, but for the slider of a figure with a `length`."""
        shown = list(self.controls.items())[: -1 if self.length else None]
        return mo.ui.dictionary({name: _knob(control) for name, control in shown})

    def slider(self, knobs: mo.ui.dictionary) -> Any:
        """For a figure with a `length`. Call it in a cell of its own, which then runs again for each new example."""
        steps = list(self.controls.values())[-1]
        assert self.length and isinstance(steps, Steps)
        return _knob(replace(steps, values=steps.values[: self.length(**knobs.value)]))

    def view(self, knobs: mo.ui.dictionary, slider: Any = None) -> "View":
        return View(self, knobs, slider)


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
        return self.figure.every_state().html
