"""Turns what a cell shows into HTML for a page. The site's build and the Python in a page both use this."""

from ..teach import NotebookOnly, prose


class UnsupportedOutputError(Exception):
    """A cell shows something that a page cannot."""


def output_html(output: object) -> str:
    """Return the HTML for a cell's output."""
    if isinstance(output, NotebookOnly):
        output = output.on_site
        if callable(output):
            output = output()

    if output is None:
        return ""
    if hasattr(output, "__html__"):
        return str(output.__html__())
    if hasattr(output, "_repr_markdown_"):
        # The HTML of `mo.md(...)` needs marimo's styles, which a page lacks. So render its Markdown again.
        return prose(output._repr_markdown_()).html
    raise UnsupportedOutputError(
        f"a page cannot show a value of type {type(output).__name__}. "
        "Use a figure from ptc_lab.teach, or wrap the value in NotebookOnly(...)"
    )
