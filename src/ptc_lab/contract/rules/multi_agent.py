"""Rules about multi-agent mode, in which the model starts subagents and the server runs them."""

from collections.abc import Iterator

from ...wire.kinds import AGENT_ITEM_TYPES, is_from_subagent, is_multi_agent
from ..differences import Differences
from ..losses import ExtraItem, Loss, UnsupportedSetting
from ..replay import Replay
from ..rule import Rule
from .common import REACTION_UNKNOWN, REJECTED, REPLAY_EVERY_ITEM, THE_STAND_IN

_GUIDE = "The multi-agent guide from OpenAI states the rule"


@Rule(
    id="multi-agent-unsupported",
    mistake="A multi-agent request has reasoning.summary or max_tool_calls",
    reaction=REACTION_UNKNOWN,
    grade="assumed",
    source=_GUIDE,
    fixes=("Leave reasoning.summary and max_tool_calls out of each request that has multi_agent enabled.",),
    lesson_section="multi-agent#limits",
)
def multi_agent_unsupported(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each setting that is documented as unsupported in multi-agent mode."""
    if not is_multi_agent(replay.request):
        return
    reasoning = replay.request.get("reasoning")
    if isinstance(reasoning, dict) and reasoning.get("summary") is not None:
        yield _unsupported("reasoning.summary", param="reasoning.summary")
    if replay.request.get("max_tool_calls") is not None:
        yield _unsupported("max_tool_calls", param="max_tool_calls")


@Rule(
    id="multi-agent-async-tool",
    mistake="A multi-agent request has an async tool, and allows parallel tool calls",
    reaction=REJECTED,
    grade="recorded",
    source="vllm-project/agentic-api at 797804e8",
    fixes=("In a request that has multi_agent enabled, remove async from each tool, or turn parallel_tool_calls off.",),
    lesson_section="multi-agent#limits",
    api_message="Async parallel tool calls are not yet supported in multi-agent mode.",
    code="unsupported_value",
)
def multi_agent_async_tool(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report a multi-agent request that has an async tool. Parallel calls are allowed by default."""
    if not is_multi_agent(replay.request) or replay.request.get("parallel_tool_calls") is False:
        return
    if any(tool.get("async") for _, tool in replay.declared_tools):
        yield _unsupported("an async tool with parallel tool calls", param="multi_agent")


def _unsupported(setting: str, *, param: str) -> Loss:
    problem = f"has {setting}, which multi-agent mode does not support"
    return UnsupportedSetting(item={}, index=0, field=param, problem=problem, message_values={"param": param})


@Rule(
    id="multi-agent-call-answered",
    mistake="The client sends an output for a multi_agent_call",
    reaction=REACTION_UNKNOWN,
    grade="assumed",
    source=_GUIDE,
    fixes=(
        "Never answer a multi_agent_call. The server runs it, and adds the multi_agent_call_output itself. Send both "
        "items back unchanged.",
    ),
    lesson_section="multi-agent#which-items-to-answer",
)
def multi_agent_call_answered(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each tool output for a `multi_agent_call`, and each `multi_agent_call_output` beside the server's."""
    call_ids = {call.get("call_id") for _, call in replay.items_of_type("multi_agent_call")}
    if not call_ids:
        return
    indexes = [index for index, call_id in replay.output_call_ids.items() if call_id in call_ids]
    indexes += _outputs_beside_the_servers(replay)
    for index in indexes:
        yield ExtraItem(
            item=replay.items[index],
            index=replay.request_index(index),
            reason="although only the server may answer a multi_agent_call",
        )


def _outputs_beside_the_servers(replay: Replay) -> Iterator[int]:
    """Yield the index of each `multi_agent_call_output` whose call also has the server's output, with another id."""
    outputs = list(replay.items_of_type("multi_agent_call_output"))
    server_item_ids: dict[str | None, str] = {}  # by call id
    for _, output in outputs:
        if output.get("id"):
            server_item_ids.setdefault(output.get("call_id"), output["id"])
    for index, output in outputs:
        server_item_id = server_item_ids.get(output.get("call_id"))
        if server_item_id is not None and output.get("id") != server_item_id:
            yield index


@Rule(
    id="subagent-lost",
    mistake="An item of a subagent, its agent field, or an item that passes between agents is dropped",
    reaction="OpenAI's guide asks for every item, but nobody has published what the API does without one. "
    f"On {THE_STAND_IN}, an agent repeats the work that it no longer finds in the request, including its calls.",
    grade="assumed",
    source=_GUIDE,
    fixes=(REPLAY_EVERY_ITEM,),
    lesson_section="multi-agent#what-a-parser-makes-of-it",
    effect="failure",
)
def subagent_lost(_: Replay, differences: Differences) -> Iterator[Loss]:
    """Report each missing item of a subagent or between agents, and each subagent's item with another `agent`."""
    for missing in differences.missing:
        if is_from_subagent(missing.item) or missing.item.get("type") in AGENT_ITEM_TYPES:
            yield missing
    for changed in differences.changed:
        if changed.field == "agent" and is_from_subagent(changed.item):
            yield changed
