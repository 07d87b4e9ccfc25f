"""Describe what an endpoint did with a probe's request.

A probe goes as expected if this description equals its `expected` text in `catalog.py`. Users see both in the table.
"""

from collections.abc import Callable

from ..contract import validation
from ..transcript import Exchange
from ..wire.errors import ParseError
from ..wire.formats import Format
from ..wire.json_values import Json, dumps
from ..wire.kinds import calling_program_id, has_program, owning_program_id, pending_items
from ..wire.sdk_objects import error_message
from .errors import InconclusiveError
from .paused_run import PausedRun

REFUSED = "refused"
ACCEPTED = "accepted"
RESUMES = "resumes"
RESTARTS = "starts over"
FAILS = "program fails"
FAILS_WITH_CAUSE = "fails with cause"
IMAGE_AS_JSON = "JSON in result"
TOOL_IS_CALLED = "tool is called"
NO_PROGRAM = "no program"

_REFUSAL_STATUSES = (400, 404, 409, 422)

Describer = Callable[[PausedRun, list[Json]], str]
"""Takes the run that a probe continued and the items of the response, and returns a few words for what happened."""


# Reading an exchange


def is_refusal(exchange: Exchange) -> bool:
    """Tell whether the endpoint rejected the request's content. A rate limit or a server error is not a refusal."""
    return exchange.get("status") in _REFUSAL_STATUSES


def describe_error(exchange: Exchange) -> str:
    """Return why an exchange has no usable response, or an empty string if it has one."""
    status = exchange.get("status", 200)
    message = error_message(exchange["response"])
    if status >= 300:
        return f"{status}: {message or 'no cause given'}"
    return exchange.get("damage") or message or ""


def read_output(exchange: Exchange, api_format: Format) -> list[Json]:
    """Return the items of an exchange's response. Raise InconclusiveError if that is an error or is malformed."""
    response = exchange["response"] or {}
    problem = describe_error(exchange) or validation.response_problem(response)
    if problem:
        raise InconclusiveError(problem)
    try:
        api_format.parse_output(response)
    except ParseError as error:
        raise InconclusiveError(str(error)) from None
    return api_format.output(response)


def quote_first_result(output: list[Json]) -> str:
    """Return a line that quotes the result of the first program that ended, or an empty string if none did."""
    for item in output:
        if item.get("type") == "program_output":
            return f"result: {item.get('result')}"
    return ""


# The describers


def describe_acceptance(_run: PausedRun, _output: list[Json]) -> str:
    """Say that the request was accepted. This is always true here, because a refusal never reaches a describer."""
    return ACCEPTED


def describe_program_state(run: PausedRun, output: list[Json]) -> str:
    """Say what became of the waiting program."""
    program_output = _find_program_output(run, output)
    if program_output:
        if program_output.get("status") == "completed":
            return RESUMES
        return FAILS

    program_id = run.waiting_program()["call_id"]
    for item in output:
        if calling_program_id(item) == program_id:
            return RESUMES
    if has_program(output):
        return RESTARTS
    return "program abandoned"


def describe_result(run: PausedRun, output: list[Json]) -> str:
    """Return the program's result as JSON if the program completed. Otherwise say what became of it."""
    state = describe_program_state(run, output)
    program_output = _find_program_output(run, output)
    if program_output and state == RESUMES:
        return dumps(program_output.get("result"))
    return state


def describe_throw(run: PausedRun, output: list[Json]) -> str:
    """Say whether the program failed, with the message of the error that it threw in its result."""
    if describe_program_state(run, output) == FAILS and "on purpose" in _result_text(run, output):
        return FAILS_WITH_CAUSE
    return describe_result(run, output)


def describe_image(run: PausedRun, output: list[Json]) -> str:
    """Say whether the image that the program produced appears in its result as JSON."""
    if describe_program_state(run, output) == RESUMES and '"image_url"' in _result_text(run, output):
        return IMAGE_AS_JSON
    return describe_result(run, output)


def describe_namespaced_call(run: PausedRun, output: list[Json]) -> str:
    """Say whether the program reached the tool in the namespace `shop`."""
    program_id = run.waiting_program()["call_id"]
    for call in pending_items(output):
        if calling_program_id(call) == program_id and call.get("namespace") == "shop":
            return TOOL_IS_CALLED
    return describe_program_state(run, output)


def describe_new_program(_run: PausedRun, output: list[Json]) -> str:
    """Say whether the model wrote a program."""
    if has_program(output):
        return "a program"
    return NO_PROGRAM


def _find_program_output(run: PausedRun, output: list[Json]) -> Json:
    """Return the item with which the waiting program ended, or an empty dict if it has not ended."""
    program_id = run.waiting_program()["call_id"]
    for item in output:
        if owning_program_id(item) == program_id and item["type"] == "program_output":
            return item
    return {}


def _result_text(run: PausedRun, output: list[Json]) -> str:
    return str(_find_program_output(run, output).get("result"))
