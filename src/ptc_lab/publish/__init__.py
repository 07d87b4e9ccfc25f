"""Notebooks and templates in, a static site out."""

from .site import build

__all__ = ["build"]
