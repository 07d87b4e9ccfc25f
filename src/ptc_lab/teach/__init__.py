"""The parts that any lesson is built from. docs/lessons.md shows how to use them.

Readers edit their own copies of the lessons, so these documented names must keep working in later releases:

- Everything in `__all__`: text, predictions, navigation, and figures with controls.
- `experiments.trial` and `experiments.drop_program`, which run a scenario on the stand-in and break it on purpose.
  The result of a run has a `verdict` and a `diagram()`.
- `watch.watch_loop`, which runs the reader's agent loop on the stand-in.
- `guard.attempt`, which runs any other code of the reader's with a time limit.

A figure that belongs to a particular lesson is in the `figures` package, whose names may change in any release.
"""

from ..report.figure_states import Choice, Steps, Switch
from ..report.markup import Figure, code, fold, pair
from .explorable import Explorable
from .notebook import NotebookOnly, navigation, style
from .suggestions import Edit, suggest
from .text import Guess, predict, prose, remember

__all__ = [
    "Choice",
    "Edit",
    "Explorable",
    "Figure",
    "Guess",
    "NotebookOnly",
    "Steps",
    "Switch",
    "code",
    "fold",
    "navigation",
    "pair",
    "predict",
    "prose",
    "remember",
    "style",
    "suggest",
]
