"""What the notebooks are made of. Users edit copies of the notebooks, so these names last."""

from ..report.figure_states import Choice, Steps, Switch
from ..report.markup import Figure, code, fold, pair
from .explorable import Explorable
from .notebook import NotebookOnly, navigation, style
from .text import Guess, predict, prose, remember

__all__ = [
    "Choice", "Explorable", "Figure", "Guess", "NotebookOnly", "Steps", "Switch", "code", "fold", "navigation", "pair",
    "predict", "prose", "remember", "style",
]  # fmt: skip
