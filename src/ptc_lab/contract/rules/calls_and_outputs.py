"""Rules about calls and the outputs that answer them. MCP approvals and tool searches are answered in the same way."""

from collections.abc import Container, Iterable, Iterator

from pydantic_core import from_json

from ...wire.formats import CHAT
from ...wire.json_values import is_json
from ...wire.kinds import CALL_TYPES, answered_call_id, owning_program_id, pending_call_id
from ..differences import Differences
from ..losses import ExtraItem, InvalidValue, Loss, UnansweredCall
from ..replay import Replay
from ..rule import Rule
from .common import NUMES_GATEWAY, REJECTED, THE_STAND_IN

_AGENTIC_API = "vllm-project/agentic-api at 797804e8"
_REJECTED_FOR_DIRECT_CALLS = f"{REJECTED} This has been seen for direct calls, which the model makes without a program."


@Rule(
    id="output-not-json",
    mistake="A tool has an output_schema, but its output is not JSON",
    reaction=f"{REJECTED} It does so whether a program or the model itself made the call.",
    grade="recorded",
    source="braintrustdata/lingua at 402dc4d1; vercel/ai at 194aae9a",
    fixes=(
        "If a tool has an output_schema, send each of its outputs as a string of JSON. Do so for an error or a denied "
        'call too, for example {"error": "..."}. Users report that the API accepts such JSON even if it does not '
        "match the schema.",
    ),
    lesson_section="the-two-sided-fix#answer-in-json",
    api_message="Invalid function_call_output.output: expected a JSON string "
    "because the function declares output_schema.",
    code="invalid_value",
)
def output_not_json(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each output of the request that is not JSON, if its tool has an `output_schema`."""
    tools_with_schema = _tools_with_output_schema(replay)
    if not tools_with_schema:
        return

    for index, call_id in replay.output_call_ids.items():
        if index < replay.stored_count or call_id not in replay.call_indexes:
            continue
        call = replay.items[replay.call_indexes[call_id]]
        output = replay.items[index]
        tool_name = call.get("name")
        if (call.get("namespace"), tool_name) in tools_with_schema and not _is_json_text(output.get("output")):
            problem = f"field is not JSON, although the tool {tool_name} has an output_schema"
            yield InvalidValue(item=output, index=replay.request_index(index), field="output", problem=problem)


def _tools_with_output_schema(replay: Replay) -> set[tuple[str | None, str | None]]:
    """Return each pair of a namespace and a name that a call to a tool with an `output_schema` can have."""
    pairs = set()
    for namespace, tool in replay.declared_tools:
        if tool.get("output_schema") is None:
            continue
        name = tool.get("name")
        pairs.add((namespace, name))
        if namespace is None:
            pairs.add((name, name))  # a call to a deferred top-level tool has the tool's name as its namespace
    return pairs


def _is_json_text(output: object) -> bool:
    if not isinstance(output, str):
        return False
    # pydantic's parser is several times faster, but refuses a few valid texts. So only its "yes" is final.
    try:
        from_json(output, allow_inf_nan=False)
    except (ValueError, TypeError):
        return is_json(output)
    return True


@Rule(
    id="output-without-call",
    mistake="A tool output is sent without the call that it answers",
    reaction=_REJECTED_FOR_DIRECT_CALLS,
    grade="recorded",
    source=_AGENTIC_API,
    fixes=(
        "Send each call back before its output, with the call_id that the API gave it. Or set previous_response_id to "
        "the id of the response that made the call.",
    ),
    lesson_section="one-exchange#mistakes-in-a-history",
    required_by_ptc=True,
    api_message="No tool call found for function call output with call_id {call_id}.",
)
def output_without_call(replay: Replay, differences: Differences) -> Iterator[Loss]:
    """Report each output that has no call: as a missing call if the API sent one, and otherwise as an extra output."""
    dropped_calls = {}
    for loss in differences.missing:
        dropped_calls[pending_call_id(loss.item)] = loss

    for index, call_id in replay.output_call_ids.items():
        if call_id in replay.call_indexes:
            continue
        if call_id in dropped_calls:
            yield dropped_calls[call_id]
        elif replay.shows_every_item or _is_unknown_to_server(replay, call_id):
            output = replay.items[index]
            yield ExtraItem(
                item=output,
                index=replay.request_index(index),
                reason="but no call with that id",
                program_id=owning_program_id(output),
            )


def _is_unknown_to_server(replay: Replay, call_id: str) -> bool:
    """Tell whether the request continues a stored conversation in which there is certainly no such call."""
    if replay.previous_response is None or replay.ledger.has_gaps:
        return False
    return call_id not in replay.ledger.calls


@Rule(
    id="call-without-output",
    mistake="A call is not answered with a tool output",
    reaction=_REJECTED_FOR_DIRECT_CALLS,
    grade="recorded",
    source=_AGENTIC_API,
    fixes=(
        "Answer every call with an output item that has the same call_id. Do not skip a call whose status is "
        "in_progress: the calls that a program makes have that status.",
    ),
    lesson_section="one-exchange#write-the-loop",
    required_by_ptc=True,
    api_message="No tool output found for function call {call_id}.",
)
def call_without_output(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each tool call that has no output."""
    return _unanswered_items(replay, CALL_TYPES)


@Rule(
    id="approval-unanswered",
    mistake="An MCP approval request is not answered",
    reaction=REJECTED,
    grade="reported",
    source="Several apps, mostly on Azure",
    fixes=(
        "Answer each mcp_approval_request item with an mcp_approval_response item. Set its approval_request_id to the "
        "id of the approval request.",
    ),
    lesson_section="one-exchange#mistakes-in-a-history",
    api_message="The following MCP approval requests do not have an approval: {id}",
)
def approval_unanswered(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each MCP approval request that is neither approved nor denied."""
    return _unanswered_items(replay, ["mcp_approval_request"])


@Rule(
    id="search-unanswered",
    mistake="A tool search that the client must run is not answered",
    reaction=REJECTED,
    grade="reported",
    source="Several gateways",
    fixes=(
        "Answer each tool_search_call item with a tool_search_output item. Give it the same call_id, "
        '"execution": "client", and the tools that you found.',
    ),
    lesson_section="tool-search#what-a-search-loads",
    api_message="No tool output found for tool search call {call_id}.",
)
def search_unanswered(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each tool search that the client should run and that has no output."""
    return _unanswered_items(replay, ["tool_search_call"])


def _unanswered_items(replay: Replay, item_types: Container[object]) -> Iterator[Loss]:
    """Yield a loss for each unanswered item of these types. An async call may be answered later, so it is skipped."""
    for call_id in replay.unanswered_call_ids:
        index = replay.call_indexes[call_id]
        call = replay.original(index)
        if call.get("type") in item_types and not call.get("async"):
            yield UnansweredCall(
                item=call,
                index=replay.request_index(index),
                program_id=owning_program_id(call),
                response=replay.response_of(index),
                message_values={"call_id": call_id},
            )


@Rule(
    id="chat-unpaired",
    mistake="In Chat Completions, a call has no tool message, or a tool message has no call",
    reaction="We assume that the API rejects the request, because one gateway documents this rule. "
    f"{THE_STAND_IN} rejects it with HTTP 400.",
    grade="assumed",
    source=NUMES_GATEWAY,
    fixes=(
        "Directly after an assistant message with tool_calls, send one tool message for each call. Set its "
        "tool_call_id to the id of that call.",
    ),
    lesson_section="the-same-bug-elsewhere#chat-completions",
    formats=(CHAT,),
)
def chat_unpaired(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report the calls and tool messages that do not pair up. No other message may stand between the two."""
    waiting_calls: dict[str | None, int] = {}  # from call id to index
    for index, item in enumerate(replay.items):
        if item.get("type") in CALL_TYPES:
            waiting_calls[pending_call_id(item)] = index
        elif item.get("type") == "function_call_output":
            call_index = waiting_calls.pop(answered_call_id(item), None)
            if call_index is None:
                yield ExtraItem(item=item, index=index, reason="but no call with that id directly before it")
        elif waiting_calls:
            yield from _unanswered_chat_calls(replay, waiting_calls.values())
            waiting_calls = {}
    yield from _unanswered_chat_calls(replay, waiting_calls.values())


def _unanswered_chat_calls(replay: Replay, indexes: Iterable[int]) -> Iterator[Loss]:
    for index in indexes:
        yield UnansweredCall(item=replay.items[index], index=index)
