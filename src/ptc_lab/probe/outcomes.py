"""What an endpoint did with a request, in the same words as the expectations."""

from collections.abc import Callable

from ..contract import validation
from ..transcript import Exchange
from ..wire.errors import ParseError
from ..wire.formats import Format
from ..wire.json_values import Json, dumps
from ..wire.kinds import awaiting, calling_program, has_program, owning_program
from ..wire.sdk_objects import error_message
from .paused_run import Pause, UnclearError

REFUSED, ACCEPTED, RESUMES, RESTARTS, FAILS = "refused", "accepted", "resumes", "starts over", "program fails"
_REFUSALS = (400, 404, 409, 422)

Reading = Callable[[Pause, list[Json]], str]


def is_refusal(line: Exchange) -> bool:
    return line.get("status") in _REFUSALS


def trouble(line: Exchange) -> str:
    """Why an exchange holds no response. Empty if it holds one."""
    status, error = line.get("status", 200), error_message(line["response"])
    return f"{status}: {error or 'no cause given'}" if status >= 300 else line.get("damage") or error or ""


def output_in(line: Exchange, wire: Format) -> list[Json]:
    response = line["response"] or {}
    if cause := trouble(line) or validation.response_problem(response):
        raise UnclearError(cause)
    try:
        wire.parse_output(response)
    except ParseError as error:
        raise UnclearError(str(error)) from None
    return wire.output(response)


def _ending(pause: Pause, output: list[Json]) -> Json:
    own = (item for item in output if owning_program(item) == pause.program["call_id"])
    return next((item for item in own if item["type"] == "program_output"), {})


def acceptance(_: Pause, __: list[Json]) -> str:
    return ACCEPTED


def fate(pause: Pause, output: list[Json]) -> str:
    """What became of the waiting program."""
    if ending := _ending(pause, output):
        return RESUMES if ending.get("status") == "completed" else FAILS
    if pause.program["call_id"] in map(calling_program, output):
        return RESUMES
    return RESTARTS if has_program(output) else "program abandoned"


def result(pause: Pause, output: list[Json]) -> str:
    state, ending = fate(pause, output), _ending(pause, output)
    return dumps(ending.get("result")) if ending and state == RESUMES else state


def result_holding(text: str, state: str, then: str) -> Reading:
    def read(pause: Pause, output: list[Json]) -> str:
        held = text in str(_ending(pause, output).get("result"))
        return then if held and fate(pause, output) == state else result(pause, output)

    return read


def namespace(pause: Pause, output: list[Json]) -> str:
    spaces = [call.get("namespace") for call in awaiting(output) if calling_program(call) == pause.program["call_id"]]
    return "tool is called" if "shop" in spaces else fate(pause, output)


def programs(_: Pause, output: list[Json]) -> str:
    return "a program" if has_program(output) else "no program"


def result_in(output: list[Json]) -> str:
    endings = (item for item in output if item.get("type") == "program_output")
    return next((f"result: {item.get('result')}" for item in endings), "")
