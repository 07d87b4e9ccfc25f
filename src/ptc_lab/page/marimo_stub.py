"""The little of marimo that a lesson needs in a page. `start.py` installs this module under the name `marimo`.

A page draws its own controls, so the controls here only hold their first value.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any


@dataclass(frozen=True)
class _MarkdownText:
    text: str

    def _repr_markdown_(self) -> str:
        return self.text


def md(text: str) -> _MarkdownText:
    """Return Markdown as a cell's output."""
    return _MarkdownText(text)


def _control(*_options: object, value: object = None, **_settings: object) -> SimpleNamespace:
    return SimpleNamespace(value=value)


def _dictionary(controls: dict[str, Any], **_settings: object) -> SimpleNamespace:
    values = {name: control.value for name, control in controls.items()}
    return SimpleNamespace(elements=controls, value=values)


ui = SimpleNamespace(dictionary=_dictionary, dropdown=_control, radio=_control, slider=_control, switch=_control)
