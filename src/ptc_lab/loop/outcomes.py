"""How a call ended, and the output that the model or its program gets for it."""

import logging
from typing import NamedTuple

from ..wire.errors import ToolError
from ..wire.items import Call
from ..wire.json_values import Json
from ..wire.responses import to_input
from ..wire.tools import BaseTool
from .results import Failure, FailureReason

log = logging.getLogger("ptc_lab.loop")


class Outcome(NamedTuple):
    """How a call ended."""

    output: Json
    """The item that answers it."""
    failure: Failure | None = None


def succeeded(call: Call, value: object, tool: BaseTool | None) -> Outcome:
    """Return the outcome of a call whose tool returned a value."""
    try:
        return Outcome(to_input([call.result(value, tool)])[0])
    except Exception as error:
        log.exception("What %s returned cannot be sent as JSON", call.name)
        message = f"{call.name} ran, but its result cannot be sent ({type(error).__name__})."
        return failed(call, "raised", message, error)


def raised(call: Call, error: BaseException, reason: FailureReason = "raised") -> Outcome:
    """Return the outcome of a call whose tool raised.

    An exception's text may hold anything, such as a database's password. So unless it is a ToolError, the model gets
    only its type, and the log gets the rest.
    """
    if isinstance(error, ToolError):
        return failed(call, reason, str(error), error)
    log.error("The tool %s failed in call %s", call.name, call.call_id, exc_info=error)
    return failed(call, reason, type(error).__name__, error)


def interrupted(call: Call) -> Outcome:
    """Return the outcome of a call that was still running at a Ctrl-C or a cancellation."""
    return failed(call, "interrupted", f"{call.name} was interrupted. It may still take effect.")


def denied(call: Call) -> Outcome:
    """Return the outcome of a call that the user has denied."""
    return failed(call, "denied", f"The user denied this call to {call.name}. It did not run.")


def failed(call: Call, reason: FailureReason, message: str, exception: BaseException | None = None) -> Outcome:
    """Return the outcome of a call that gave no result. The model gets `{"error": message}`."""
    output = to_input([call.error(message)])[0]
    return Outcome(output, Failure(call.call_id, call.name, reason, message, exception))


def reused(call: Call, earlier_result: object, failure: Failure | None = None) -> Outcome:
    """Return the outcome of a call that gets the result of an earlier attempt, just as that was sent."""
    return Outcome(to_input([call.result("")])[0] | {"output": earlier_result}, failure)
