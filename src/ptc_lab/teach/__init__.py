"""What the notebooks are made of. Users edit copies of the notebooks, so these names last."""

from .explorable import Choice, Explorable, Steps, Switch
from .markup import Figure, NotebookOnly, code, fold, pair, style
from .text import Guess, predict, prose, remember

__all__ = [
    "Choice", "Explorable", "Figure", "Guess", "NotebookOnly", "Steps", "Switch", "code", "fold", "pair", "predict",
    "prose", "remember", "style",
]  # fmt: skip
