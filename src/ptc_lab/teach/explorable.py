"""Figures with controls that the reader can change.

In a notebook the controls are marimo's, and only the selected state is rendered. A page of the site must work
without Python, so every state is rendered when the site is built.
"""

from dataclasses import dataclass, replace
from typing import Any

import marimo as mo

from ..report.figure_states import Choice, InteractiveFigure, Steps, Switch
from ..report.markup import draw

_MAX_RADIO_BUTTONS = 6
"""marimo's row of radio buttons does not wrap, so a longer list of options becomes a dropdown."""

_last_values: dict[str, dict[str, Any]] = {}
"""The values of each figure's controls, by the figure's name. After an edit, marimo creates the controls again."""


class Explorable(InteractiveFigure):
    """A figure with `Switch`, `Choice` and `Steps` controls. `InteractiveFigure` describes the arguments.

    Call `ui` in one cell and `view` in the next, because marimo cannot read a control in the cell that creates it.
    """

    def ui(self) -> mo.ui.dictionary:
        """Create the marimo controls, by name.

        They start where the reader left them.
        For a figure with a `length`, the last control is left out. `slider` creates that one.
        """
        names = list(self.controls)
        if self.length:
            names.pop()
        return mo.ui.dictionary({name: _create_widget(self._with_last_value(name)) for name in names})

    def _with_last_value(self, name: str) -> Switch | Choice | Steps:
        """Return a control that starts at the value it was last shown with, if it still has that value."""
        control = self.controls[name]
        last_value = _last_values.get(self.name, {}).get(name)
        if last_value is None or last_value not in control.values:
            return control
        return replace(control, start=last_value)

    def slider(self, knobs: mo.ui.dictionary) -> Any:
        """Create the slider of a figure with a `length`, sized for the example that is selected.

        `knobs` is what `ui` returned. Call this in a cell of its own, which marimo runs again for each new example.
        """
        steps = list(self.controls.values())[-1]
        assert self.length and isinstance(steps, Steps)
        step_count = self.length(**knobs.value)
        return _create_widget(replace(steps, values=steps.values[:step_count]))

    def view(self, knobs: mo.ui.dictionary, slider: Any = None) -> "ExplorableView":
        """Return the figure and its controls, for a cell to show. The arguments come from `ui` and `slider`."""
        return ExplorableView(self, knobs, slider)


@dataclass(frozen=True)
class ExplorableView:
    """An `Explorable` with its marimo controls, as the output of a cell."""

    figure: Explorable
    controls: mo.ui.dictionary
    slider: Any = None

    def _display_(self) -> object:
        """Show the controls and the selected state in a notebook."""
        values = dict(self.controls.value)
        widgets = list(self.controls.elements.values())
        if self.slider is not None:
            slider_name = list(self.figure.controls)[-1]
            values[slider_name] = self.slider.value
            widgets.append(self.slider)

        _last_values[self.figure.name] = values
        control_row = mo.hstack(widgets, justify="start", wrap=True, gap=1.5)
        return mo.vstack([control_row, draw("parts.panes", self.figure.nearest_panes(self.figure.state(values)))])

    def __html__(self) -> str:
        """Return the HTML for the site, which holds every state."""
        return self.figure.with_all_states().html


def _create_widget(control: Switch | Choice | Steps) -> Any:
    """Create the marimo UI element for a control."""
    if isinstance(control, Switch):
        return mo.ui.switch(control.start, label=control.label)

    label = f"**{control.label}**"
    values: list[Any] = list(control.values)
    start = values[0] if control.start is None else control.start
    if isinstance(control, Steps):
        return mo.ui.slider(steps=values, value=int(start), label=label, show_value=True)
    if len(values) > _MAX_RADIO_BUTTONS:
        return mo.ui.dropdown(values, str(start), allow_select_none=False, label=label)
    return mo.ui.radio(values, str(start), label=label, inline=True)
