"""Print to the user's terminal, and wait for the user."""

import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

import click

from ..report.terminal import printable


def print_line(text: str) -> None:
    """Print a line that may hold someone else's text. Keys are hidden, and control characters are escaped."""
    click.echo(printable(text))


def print_lines(lines: Iterable[str]) -> None:
    """Print each line with `print_line`, as soon as it is available."""
    for line in lines:
        print_line(line)


def confirm(question: str) -> bool:
    """Ask a question, and tell whether the user said yes. Without a terminal, the answer is no."""
    if not sys.stdin or not sys.stdin.isatty():
        return False
    try:
        return click.confirm(question)
    except click.Abort:
        return False


def wait_until_interrupted() -> None:
    """Return after Ctrl-C or SIGTERM, so that the caller can shut its server down cleanly."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)
