"""The one button in the course that calls the live API."""

import math
from time import monotonic

import httpx2
import openai

from ... import standin
from ...checker import check
from ...loop import run
from ...probe.endpoint import MAX_OUTPUT_TOKENS
from ...probe.redaction import api_key, hidden
from ...report import sequence_diagram
from ...report.markup import Figure, note
from ...transcript.secrets import clean_error
from ...wire.errors import PTCError

SECONDS = 60.0
REST = 5.0
"""marimo holds back a click that comes during a run, and delivers it as the run ends."""


class Live:
    """Keeps the last result, and pays only for a new press. Make it in the cell that makes the button."""

    def __init__(self) -> None:
        self._presses, self._ended, self._result = 0, -math.inf, Figure("")

    def show(self, model: str, presses: int) -> Figure:
        pressed, self._presses = presses > self._presses, presses
        return self.press(model) if pressed else self._result

    def press(self, model: str) -> Figure:
        if monotonic() - self._ended < REST:
            return self._noting(f"A press during a run, or within {REST:g} seconds of one, sends nothing.")
        if not model.strip():
            return self._noting("Name a model. Nothing was sent.")
        try:
            key = api_key()
        except PTCError as error:
            return self._noting(f"{error} Set it, and start marimo again.")
        try:
            self._result = _order(model.strip(), key)
        finally:
            self._ended = monotonic()
        return self._result

    def _noting(self, text: str) -> Figure:
        return Figure(note(text).html + self._result.html)


def _order(model: str, key: str) -> Figure:
    """Run the order example, and check it. This costs money. The warehouse stays imaginary."""
    scenario = standin.SCENARIOS["order"]
    tools = standin.Warehouse().tools(*scenario.tools, callers=["programmatic"])
    try:
        client = openai.OpenAI(api_key=key, timeout=SECONDS, max_retries=0)
    except (httpx2.InvalidURL, ValueError):
        return note("OPENAI_BASE_URL is not a URL. Nothing was sent.")
    host, problem = client.base_url.host, ""
    try:
        with client:
            transcript = run(
                client, model=model, input=scenario.task, tools=tools, max_turns=4, max_resumes=10,
                max_output_tokens=MAX_OUTPUT_TOKENS,
            ).transcript  # fmt: skip
    except openai.APIConnectionError as error:
        timed_out = isinstance(error, openai.APITimeoutError)
        problem = f"{host} was silent for {SECONDS:g} seconds." if timed_out else f"The connection to {host} failed."
        transcript = vars(error)["transcript"][:-1]  # the last request has no response to draw
    except (PTCError, openai.OpenAIError) as error:
        problem, transcript = hidden(clean_error(str(error)), [key]), vars(error).get("transcript", [])
    shown = hidden(list(transcript), [key])
    where = "the stand-in, not OpenAI" if any(map(sequence_diagram.is_stand_in, shown)) else host
    report = sequence_diagram.report(shown, check(shown), f"{model} on {where}").html if shown else ""
    return Figure((note(problem).html if problem else "") + report)
