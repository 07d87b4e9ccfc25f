"""The paths of the course's files, such as the lessons and the templates, and two facts that every layer needs."""

import sys
from pathlib import Path


def _find_root() -> Path:
    """Return the package's `course` folder if it was installed from a wheel, or else the top of the checkout."""
    package = Path(__file__).parent
    installed_course = package / "course"
    if installed_course.is_dir():
        return installed_course
    return package.parent.parent


ROOT = _find_root()
"""The folder that holds `lessons`, `site`, `quiz` and `frameworks`."""
LESSONS = ROOT / "lessons"
SITE = ROOT / "site"

STAND_IN_MODEL = "ptc-lab-scripted"
"""The `model` in the stand-in's responses. Figures look for it to label a run as not from the real API."""

IN_BROWSER: bool = sys.platform == "emscripten"
"""Whether this is the Python inside a page of the site, which has no threads, processes or sockets."""
