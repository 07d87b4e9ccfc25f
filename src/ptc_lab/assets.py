"""Where the lessons, templates and quiz are: inside an installed package, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE / "course" if (_PACKAGE / "course").is_dir() else _PACKAGE.parent.parent
LESSONS = ROOT / "lessons"
SITE = ROOT / "site"
STAND_IN_MODEL = "ptc-lab-scripted"
"""How a figure knows that a run was not the real API's."""
