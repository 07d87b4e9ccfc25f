"""Where the lessons, templates and quiz are: inside an installed package, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE / "course" if (_PACKAGE / "course").is_dir() else _PACKAGE.parent.parent
LESSONS = ROOT / "lessons"
SITE = ROOT / "site"
STAND_IN_MODEL = "ptc-lab-scripted"
"""How a figure knows that a run was not the real API's."""


def page_of(notebook: Path) -> str:
    """04_the_dropped_item.py is the-dropped-item.html, and the notebook numbered 00 is the home page."""
    number, _, name = notebook.stem.partition("_")
    return "index.html" if number == "00" else f"{name.replace('_', '-')}.html"


def notebooks(folder: Path = LESSONS) -> list[Path]:
    return sorted(folder.glob("[0-9][0-9]_*.py"))
