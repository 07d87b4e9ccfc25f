"""Rules about mistakes that do not get a request refused, and do not break a running program."""

from collections.abc import Iterator

from ...wire.formats import CHAT, RESPONSES
from ...wire.tools import HOSTED_TOOL_TYPE, allows_caller
from ..deferred_tools import client_runs_search
from ..differences import Differences
from ..losses import Loss, MissingTools
from ..replay import Replay
from ..rule import Rule
from .common import GUIDE_STATES_RULE, NUMES_GATEWAY, REPLAY_EVERY_ITEM, THE_STAND_IN


@Rule(
    id="hosted-tool-unused",
    mistake=f"The request has the {HOSTED_TOOL_TYPE} tool, but no tool that programs may call",
    reaction="The API accepts the request. The model calls the tools directly, without a program.",
    grade="reported",
    source="Accounts of live runs",
    fixes=('Add "programmatic" to the allowed_callers of each tool that programs may call.',),
    lesson_section="the-request#who-may-call-it",
    effect="none",
)
def hosted_tool_unused(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report a request that has the hosted tool and other tools, none of which allows programs to call it."""
    if _has_tool_for_programs(replay) or not _has_hosted_tool(replay):
        return
    if len(replay.declared_tools) == 1:
        return  # the hosted tool is alone, which is right for a program that only computes
    if client_runs_search(replay.tools):
        return  # the client may yet load a tool that programs may call
    problem = f'has the {HOSTED_TOOL_TYPE} tool, but no tool with "programmatic" in its allowed_callers'
    yield MissingTools(item={}, index=0, field="allowed_callers", problem=problem)


@Rule(
    id="hosted-tool-missing",
    mistake=f"A tool allows programs to call it, but the request has no {HOSTED_TOOL_TYPE} tool",
    reaction=f"No program can run. On {THE_STAND_IN}, the model calls the tools directly if they allow that.",
    grade="assumed",
    source=GUIDE_STATES_RULE,
    fixes=(f'Add {{"type": "{HOSTED_TOOL_TYPE}"}} to the tools of each request.',),
    lesson_section="the-request#who-may-call-it",
    effect="none",
)
def hosted_tool_missing(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report a request that allows programs to call a tool, but lacks the hosted tool that runs programs."""
    if _has_tool_for_programs(replay) and not _has_hosted_tool(replay):
        problem = f"allows programs to call a tool, but lacks the {HOSTED_TOOL_TYPE} tool that runs programs"
        yield MissingTools(item={}, index=0, field="tools", problem=problem)


def _has_hosted_tool(replay: Replay) -> bool:
    return any(tool.get("type") == HOSTED_TOOL_TYPE for _, tool in replay.declared_tools)


def _has_tool_for_programs(replay: Replay) -> bool:
    return any(allows_caller(tool, "programmatic") for _, tool in replay.declared_tools)


@Rule(
    id="reasoning-details-lost",
    mistake="In Chat Completions, a message's reasoning_details field is dropped or changed",
    reaction="The field may hold the model's signed reasoning state, which is then lost. No recording shows what an "
    "endpoint does next.",
    grade="assumed",
    source=NUMES_GATEWAY,
    fixes=("Send each assistant message back unchanged, including the fields that your code does not know.",),
    lesson_section="the-same-bug-elsewhere#chat-completions",
    effect="none",
    formats=(CHAT,),
)
def reasoning_details_lost(_: Replay, differences: Differences) -> Iterator[Loss]:
    """Report each message whose `reasoning_details` differ from the original's."""
    for loss in differences.changed:
        if loss.field == "reasoning_details":
            yield loss


@Rule(
    id="detail-lost",
    mistake="Another item or field is dropped, changed or moved, such as the phase of a message",
    reaction="The API is not known to reject this. The model continues, but without some of the context that it had.",
    grade="assumed",
    source="OpenAI's guide asks for every item, and its types for phase",
    fixes=(REPLAY_EVERY_ITEM,),
    lesson_section="the-dropped-item#other-losses",
    effect="none",
    formats=(RESPONSES, CHAT),
)
def detail_lost(_: Replay, differences: Differences) -> list[Loss]:
    """Report every difference. This rule runs last, so it gets only those that no other rule has reported."""
    return [*differences.missing, *differences.changed, *differences.misplaced]
