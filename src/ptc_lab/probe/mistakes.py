"""Build the request of each probe. Most of them are correct except for one mistake."""

from collections.abc import Callable

from ..wire.json_values import Json
from ..wire.kinds import calling_program_id
from ..wire.tools import HOSTED_TOOL_TYPE
from .errors import InconclusiveError, NotApplicableError
from .paused_run import SECOND_USER_MESSAGE, PausedRun
from .setups import PLAIN, STOCK_TOOL

RequestBuilder = Callable[[PausedRun], Json]
"""Takes the run that a probe continues, and returns the probe's request."""


# Functions that return a builder


def drop_field(item_type: str, field: str, *, base: RequestBuilder = PausedRun.continuation) -> RequestBuilder:
    """Return a builder that removes a field from each item of one type. `base` builds the correct request."""

    def build(run: PausedRun) -> Json:
        request = base(run)
        history = request[run.setup.format.history_key]
        for item in _items_with_field(history, item_type, field):
            del item[field]
        return request

    return build


def set_field(
    item_type: str, field: str, value: object, *, base: RequestBuilder = PausedRun.continuation
) -> RequestBuilder:
    """Return a builder that sets a field on each item of one type. `base` builds the correct request."""

    def build(run: PausedRun) -> Json:
        request = base(run)
        for item in _items_to_change(request, item_type):
            item[field] = value
        return request

    return build


def take_branch(branch: str) -> RequestBuilder:
    """Return a builder of a correct request that makes the program take one of its branches."""

    def build(run: PausedRun) -> Json:
        return run.continuation(branch)

    return build


# Mistakes on the Responses API


def drop_program_and_caller(run: PausedRun) -> Json:
    """Leave out the program and every `caller`, as a parser that does not know PTC would.

    The reasoning is left out too, as it was in the restart that was recorded on the real API. Without the program
    that follows it, a reasoning item might be refused for a reason of its own.
    """
    request = _drop_items(run.continuation(), "program", "reasoning")
    for item in request["input"]:
        item.pop("caller", None)
    return request


def change_fingerprint(run: PausedRun) -> Json:
    """Change one character of the program's fingerprint, so that its length and its encoding are still right."""
    request = run.continuation()
    for program in _items_to_change(request, "program"):
        fingerprint = str(program["fingerprint"])
        middle = len(fingerprint) // 2
        replacement = "b" if fingerprint[middle] == "a" else "a"
        program["fingerprint"] = fingerprint[:middle] + replacement + fingerprint[middle + 1 :]
    return request


def change_code(run: PausedRun) -> Json:
    """Add a comment to the program's code."""
    request = run.continuation()
    for program in _items_to_change(request, "program"):
        program["code"] += "\n// edited"
    return request


def drop_program_output(run: PausedRun) -> Json:
    """Start a second turn without the `program_output` of the first."""
    return _drop_items(run.next_turn(), "program_output")


def put_output_before_call(run: PausedRun) -> Json:
    """Move the last tool output in front of the program's first call."""
    request = run.continuation()
    items = request["input"]
    first_call_index = next(index for index, item in enumerate(items) if calling_program_id(item))
    last_output = items.pop()
    items.insert(first_call_index, last_output)
    return request


def insert_message_before_output(run: PausedRun) -> Json:
    """Put an assistant message between the program's call and its output."""
    request = run.continuation()
    request["input"].insert(-1, {"role": "assistant", "content": "I am looking that up."})
    return request


def omit_function_tools(run: PausedRun) -> Json:
    """Make the program call its tool again, in a request that does not declare that tool."""
    request = run.continuation("again")
    request["tools"] = [{"type": HOSTED_TOOL_TYPE}]
    return request


def omit_hosted_tool(_run: PausedRun) -> Json:
    """Start a new conversation in which programs may call a tool, but the hosted tool that runs them is missing."""
    tool = STOCK_TOOL | {"allowed_callers": ["direct", "programmatic"]}
    return PLAIN.request | {"tools": [tool]}


def use_streamed_fingerprint(run: PausedRun) -> Json:
    """Send the fingerprint from the event `response.output_item.done`, and not that of the completed response."""
    fingerprints = _streamed_fingerprints(run)
    if not fingerprints:
        raise InconclusiveError("the endpoint did not stream a program")
    waiting = run.waiting_program()
    if fingerprints[waiting["call_id"]] == waiting["fingerprint"]:
        raise NotApplicableError("the program had the same fingerprint throughout the stream")

    request = run.continuation()
    for program in _items_to_change(request, "program"):
        program["fingerprint"] = fingerprints[program["call_id"]]
    return request


# Mistakes on Chat Completions


def drop_tool_messages(run: PausedRun) -> Json:
    """Follow the assistant's call with a user message, and not with the tool's result."""
    request = _drop_messages(run.continuation(), "tool")
    request["messages"].append(SECOND_USER_MESSAGE)
    return request


def drop_assistant_message(run: PausedRun) -> Json:
    """Send the tool's result without the assistant's message that called the tool."""
    return _drop_messages(run.continuation(), "assistant")


# Finding and removing items


def _items_with_field(items: list[Json], item_type: str, field: str) -> list[Json]:
    """Return the items of one type, or the messages of one role, that have a value in a field."""
    matches = []
    for item in items:
        has_type = item_type in (item.get("type"), item.get("role"))
        if has_type and item.get(field):
            matches.append(item)
    if not matches:
        raise NotApplicableError(f"the endpoint sent no {item_type} item with {field}")
    return matches


def _items_to_change(request: Json, item_type: str) -> list[Json]:
    """Return the programs, the calls or the outputs of a request. All of these have a `call_id`."""
    return _items_with_field(request["input"], item_type, "call_id")


def _drop_items(request: Json, *item_types: str) -> Json:
    items = [item for item in request["input"] if item.get("type") not in item_types]
    return request | {"input": items}


def _drop_messages(request: Json, role: str) -> Json:
    messages = [message for message in request["messages"] if message["role"] != role]
    return request | {"messages": messages}


def _streamed_fingerprints(run: PausedRun) -> dict[str, object]:
    """Return the fingerprint that each program had in its `response.output_item.done` event, by `call_id`."""
    fingerprints = {}
    for event in run.opening.get("events", []):
        if event.get("type") != "response.output_item.done":
            continue
        item = event["item"]
        if item["type"] == "program":
            fingerprints[item["call_id"]] = item.get("fingerprint")
    return fingerprints
