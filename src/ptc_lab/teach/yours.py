"""The notebooks' door to the reader's own things: a pasted response, an uploaded transcript, the live API."""

import os
from collections.abc import Iterable, Sequence

import openai

from .. import standin
from ..checker import check
from ..loop import run
from ..report import flow, sequence
from ..report.comparison import compare
from ..report.markup import Figure, Panes, draw
from ..transcript import Exchange
from ..transcript.read import read_bytes, read_response
from ..wire.errors import ParseError, PTCError
from .explorable import Explorable, Steps
from .guard import note


def compared(name: str, data: bytes) -> Explorable | Figure:
    """The side-by-side of a saved response, or a note that says why there is none."""
    try:
        comparison = compare(read_response(name, data))
    except ParseError as error:
        return note(error)
    last = flow.steps_in(comparison)

    def panes(step: int) -> Panes | None:
        shown = flow.stepped(comparison, step)
        return shown and {"from": draw("parts.source", name), **shown}

    return Explorable("own", {"step": Steps("Step", range(max(last, 1) + 1), last)}, panes)


def report(transcript: Sequence[Exchange], title: str) -> Figure:
    return sequence.report(transcript, check(transcript), title)


def checked(files: Iterable[tuple[str, bytes]]) -> Figure:
    try:
        return report(read_bytes(files), "Your run")
    except ParseError as error:
        return note(error)


def live(model: str) -> Figure:
    """Run the order example on the real API, and check it. This costs money. The warehouse stays imaginary."""
    if not os.environ.get("OPENAI_API_KEY"):
        return note("OPENAI_API_KEY is not set. Set it, and start marimo again. Nothing was sent.")
    scenario = standin.SCENARIOS["order"]
    tools = standin.Warehouse().tools(*scenario.tools, callers=["programmatic"])
    try:
        with openai.OpenAI() as client:
            result = run(client, model=model, input=scenario.task, tools=tools, max_turns=4, max_resumes=10)
            return report(result.transcript, f"A live run on {client.base_url.host}")
    except (PTCError, openai.OpenAIError) as error:
        transcript = getattr(error, "transcript", None)
        return Figure(note(error).html + (report(transcript, "The live run so far").html if transcript else ""))
