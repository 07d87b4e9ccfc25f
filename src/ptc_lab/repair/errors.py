"""How the repair reports: its logger, and the reasons for which it refuses a request."""

import logging
from collections.abc import Iterable

from ..wire.errors import PTCError, StoreError

log = logging.getLogger("ptc_lab.repair")

ERROR_CODE = "ptc_lab_repair"
"""The `code` of the repair's own errors. A follow-up request's error gets it too, if the endpoint gave no code."""
CONFIRMATION = "run it again"
"""The message with which a user allows new programs to repeat the calls of an abandoned one."""


class RepairError(PTCError):
    """The repair refuses a request: going on could run a tool twice or mix up conversations, or a setting is wrong."""


def escape_for_log(text: str) -> str:
    """Return text as one line of ASCII, since a request's text must not reach a terminal as escape codes."""
    return text.encode("unicode_escape").decode()


def report_refusal(error: PTCError) -> str:
    """Log why the repair cannot go on, and return the message for the agent."""
    log.warning("refused: %s", escape_for_log(_reason(error)))
    return message_for_agent(error)


def message_for_agent(error: PTCError) -> str:
    return f"PTC Lab repair: {_reason(error)}"


def status_of(error: PTCError) -> int:
    """Return a refusal's HTTP status. Most clients retry a 503, which is safe after a store error: no tool has run."""
    return 503 if isinstance(error, StoreError) else 400


def error_type_of(status: int) -> str:
    """Return the `type` that the API gives an error with this status."""
    return "server_error" if status >= 500 else "invalid_request_error"


def _reason(error: PTCError) -> str:
    if isinstance(error, StoreError):
        advice = (
            "It is safe to send this request again, with the whole history so far. Do not start again from the user's "
            "message, or the tools that have run may run again."
        )
        return f"its state is unavailable, so it cannot keep track of programs. {advice} {error}"
    return str(error)


def forgotten_program(call_id: str) -> RepairError:
    return RepairError(
        f"the call {call_id} may belong to a waiting program that the repair does not remember, so going on could "
        "start the work over. If the agent has several processes or clients, give each the same `state` (for the "
        "proxy, --state). Resume a program with the credentials of the user who started it. "
        "If the API key or another credential can change, set `owner` (--owner). The agent must send each "
        "call back with its id, name and arguments unchanged, and mark a call that it made up itself with "
        '"caller": {"type": "direct"}. If the memory is lost or has expired, start a new conversation, and say in it '
        "which tools have already run. Otherwise they may run again."
    )


def ambiguous_item(name: str) -> RepairError:
    return RepairError(
        f"{name} fits more than one remembered response, so the repair cannot tell which program to restore. This "
        "happens when an endpoint reuses ids, or when two attempts got the same text and the agent keeps no item ids. "
        "Start a new conversation, with a first message or instructions that no other conversation has."
    )


def mixed_branches(call_id: str) -> RepairError:
    return RepairError(
        f"the request holds two different continuations of the program {call_id}. Send only one of them, or start a "
        "new conversation."
    )


def missing_output(call_id: str) -> RepairError:
    return RepairError(
        f"a program waits for the call {call_id}, but the request holds neither that call nor its output. Answer "
        "every call of the last response, and send each back with its id, name and arguments unchanged. To cancel the "
        "program instead, remove its turn from the history."
    )


def edited_call(call_id: str) -> RepairError:
    return RepairError(
        f"a program waits for the call {call_id}, but the request has that call with another name or other arguments. "
        "Send the call back as the program made it. If you ran it with other arguments, say so in its output."
    )


def abandoned_call_repeated(tools_called: Iterable[str]) -> RepairError:
    names = ", ".join(dict.fromkeys(tools_called))
    return RepairError(
        "a new program repeats a call of an unfinished one, so it was withheld. The unfinished program has called: "
        f"{names}. After those calls, the history has an assistant message that the repair does not recognize. If your "
        "agent added it, as at its iteration limit, remove it and raise that limit: each pause of a program counts as "
        "an iteration. If your agent changed the model's message, put back the original. If the model wrote it while "
        "the repair's state was unavailable, keep it: that program has ended. To run those tools a second time, the "
        f'user must send a message that says only "{CONFIRMATION}".'
    )


def unknown_call_repeated(name: object) -> RepairError:
    return RepairError(
        f"a new program repeats a call to {name}, so it was withheld. The repair does not remember the first call, and "
        "no final message follows it, so the model may be starting the same task over. To run the call a second time, "
        f'the user must send a message that says only "{CONFIRMATION}". To remember programs across restarts, give '
        "every process the same `state` (for the proxy, --state)."
    )


def lost_credential() -> RepairError:
    return RepairError(
        "a tool gave the waiting program an API key or token, which the repair does not store. The request now has "
        "another key, and the history lacks the old one, so the program cannot be restored. Send that tool's result "
        "back unchanged until the program ends, or start a new conversation."
    )


def unsafe_to_retry(failure: str, tool: object) -> RepairError:
    return RepairError(
        f"{failure}. Do not send the request again: the endpoint has run {tool} itself, and would run it a second time."
    )


def with_repeat_warning(error: RepairError, tool: object) -> RepairError:
    """Add to a refusal that the endpoint has already run a tool, which a retry could run again."""
    return RepairError(
        f"{error} Before you go on, check that {tool} is safe to run twice: the endpoint has run it for the withheld "
        "response, and may run it again."
    )


def schema_for_image_result(name: object) -> RepairError:
    return RepairError(
        f"{name} returned an image or a file, but you gave it an output_schema, which allows only JSON text. List "
        "that tool in `programmatic` without a schema."
    )


def schema_for_custom_tool(name: str) -> RepairError:
    return RepairError(
        f"{name} is a custom tool, which cannot have an output_schema. List it in `programmatic` without a schema."
    )


def program_started_over(call_id: str) -> RepairError:
    return RepairError(
        f"the model started over while the program {call_id} was waiting. Its response was withheld, so that no tool "
        "runs twice. If the agent added an assistant message of its own while a call was open, remove that message "
        "and send the request again."
    )
