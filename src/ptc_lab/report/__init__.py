"""Shows results to people: as HTML figures, as self-contained HTML pages, and as text for a terminal.

There are two main figures. `sequence_diagram` draws a run with the checker's findings. `side_by_side` draws what two
parsers do to one response, which `comparison` works out. The templates are in `site/figures/`.

Nothing here imports marimo, openai or the stand-in, so that this package also runs in a browser.
"""
