"""Figures and terminal output. Nothing here needs marimo, openai or the stand-in, so it also runs in a page."""
