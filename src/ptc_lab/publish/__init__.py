"""Get the lessons to a reader: as a static site (`ptc-lab site`), or as notebooks to edit (`ptc-lab learn`).

To see how the site is built, start at `build` in site.py.
"""

from .site import build

__all__ = ["build"]
