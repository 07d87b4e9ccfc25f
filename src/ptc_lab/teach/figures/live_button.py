"""Lesson 7: the button that runs the order example on the live API.

Nothing else in the course calls the live API. Each run costs money, so one deliberate press must send exactly one run.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic

import httpx2
import openai

from ... import standin
from ...checker import check
from ...loop import run
from ...probe.endpoint import MAX_OUTPUT_TOKENS
from ...probe.redaction import read_api_key, redact_value
from ...report import sequence_diagram
from ...report.markup import Figure, note
from ...transcript import Exchange
from ...transcript.secrets import clean_error
from ...wire.errors import PTCError

TIMEOUT_SECONDS = 60.0
COOLDOWN_SECONDS = 5.0
"""A press this soon after a run is ignored.

marimo holds back a click that comes during a run, and delivers it when the run ends. Without the cooldown, a double
click would pay twice.
"""


class LiveButton:
    """The state behind the button: how often it was pressed, and the last result.

    Create it in the cell that creates the marimo button, so that both start counting together.
    """

    def __init__(self) -> None:
        self._press_count = 0
        self._last_run_ended_at = -math.inf
        self._last_result = Figure("")

    def show(self, model: str, press_count: int) -> Figure:
        """Run the example if the button was pressed since the last call. Otherwise return the last result.

        marimo also calls this when the reader only edits the model's name, which must not send anything.
        """
        is_new_press = press_count > self._press_count
        self._press_count = press_count
        if is_new_press:
            return self.press(model)
        return self._last_result

    def press(self, model: str) -> Figure:
        """Run the example with this model, and return the checker's report, or a note on why nothing was sent."""
        if monotonic() - self._last_run_ended_at < COOLDOWN_SECONDS:
            return self._with_note(
                f"A press during a run, or within {COOLDOWN_SECONDS:g} seconds of one, sends nothing."
            )
        model = model.strip()
        if not model:
            return self._with_note("Name a model. Nothing was sent.")
        try:
            key = read_api_key()
        except PTCError as error:
            return self._with_note(f"{error} Set it, and start marimo again.")

        try:
            self._last_result = _run_and_report(model, key)
        finally:
            self._last_run_ended_at = monotonic()
        return self._last_result

    def _with_note(self, text: str) -> Figure:
        """Return the last result with a note above it."""
        return Figure(note(text).html + self._last_result.html)


@dataclass(frozen=True)
class _LiveRun:
    """The exchanges of a run on the live API, and the error that ended it early, if any."""

    transcript: Sequence[Exchange]
    problem: str = ""


def _run_and_report(model: str, key: str) -> Figure:
    """Run the order example, and draw the checker's report with the key removed."""
    try:
        client = openai.OpenAI(api_key=key, timeout=TIMEOUT_SECONDS, max_retries=0)
    except (httpx2.InvalidURL, ValueError):
        return note("OPENAI_BASE_URL is not a URL. Nothing was sent.")
    with client:
        live_run = _run_order(client, model, key)

    html = ""
    if live_run.problem:
        html += note(live_run.problem).html

    transcript = redact_value(list(live_run.transcript), [key])
    if transcript:
        server = client.base_url.host
        if any(sequence_diagram.is_stand_in(exchange) for exchange in transcript):
            server = "the stand-in, not OpenAI"
        html += sequence_diagram.findings_with_diagram(transcript, check(transcript), f"{model} on {server}").html
    return Figure(html)


def _run_order(client: openai.OpenAI, model: str, key: str) -> _LiveRun:
    """Send the requests. The tools work on the stand-in's warehouse, so nothing real is ordered."""
    scenario = standin.SCENARIOS["order"]
    tools = standin.Warehouse().tools(*scenario.tools, callers=["programmatic"])
    try:
        result = run(
            client,
            model=model,
            input=scenario.task,
            tools=tools,
            max_turns=4,
            max_resumes=10,
            max_output_tokens=MAX_OUTPUT_TOKENS,
        )
    except openai.APIConnectionError as error:
        # `run` attaches the transcript to the error. Its last request has no response to draw.
        transcript = vars(error)["transcript"][:-1]
        host = client.base_url.host
        if isinstance(error, openai.APITimeoutError):
            return _LiveRun(transcript, f"{host} was silent for {TIMEOUT_SECONDS:g} seconds.")
        return _LiveRun(transcript, f"The connection to {host} failed.")
    except (PTCError, openai.OpenAIError) as error:
        transcript = vars(error).get("transcript", [])
        message = redact_value(clean_error(str(error)), [key])
        return _LiveRun(transcript, message)
    return _LiveRun(result.transcript)
