"""Rules about deferred tools and the tool search that loads them. A request needs both or neither."""

from collections.abc import Iterator

from ...wire.tools import flatten_namespaces
from ..deferred_tools import SEARCH_TOOL_TYPE, client_runs_search, find_search_tool
from ..differences import Differences
from ..losses import Loss, MissingTools
from ..replay import Replay
from ..rule import Rule
from .common import REJECTED


@Rule(
    id="search-tool-missing",
    mistake="A tool has defer_loading, but the request has no tool_search tool to load it",
    reaction=REJECTED,
    grade="reported",
    source="davidmovas/postulator",
    fixes=(
        f'Add {{"type": "{SEARCH_TOOL_TYPE}"}} to the tools of each request, or remove defer_loading from every tool.',
    ),
    lesson_section="tool-search#what-a-search-loads",
    api_message="Invalid Value: 'tools.defer_loading'. Deferred tools require tools.tool_search.",
)
def search_tool_missing(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report a request that defers a tool and has no search."""
    if _has_deferred_tool(replay) and not find_search_tool(replay.tools):
        yield MissingTools(
            item={},
            index=0,
            field="tools.defer_loading",
            problem=f"has a tool with defer_loading, but no {SEARCH_TOOL_TYPE} tool to load it",
            message_values={"param": "tools.defer_loading"},
        )


@Rule(
    id="nothing-deferred",
    mistake="The request has a tool_search tool that the API runs, but no tool has defer_loading",
    reaction=REJECTED,
    grade="reported",
    source="Several projects",
    fixes=(
        "Set defer_loading to true on each tool that the model should search for. In a namespace, set it on the "
        f"members. Or remove the {SEARCH_TOOL_TYPE} tool.",
    ),
    lesson_section="tool-search#what-a-search-loads",
    api_message="Invalid Value: 'tools.tool_search'. tools.tool_search requires at least one deferred tool.",
)
def nothing_deferred(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report a request whose hosted search has nothing to find."""
    if not find_search_tool(replay.tools) or client_runs_search(replay.tools):
        return
    if replay.request.get("prompt"):
        return  # a saved prompt can bring tools that we cannot see
    if not _has_deferred_tool(replay):
        yield MissingTools(
            item={},
            index=0,
            field="tools.tool_search",
            problem=f"has the {SEARCH_TOOL_TYPE} tool, but no tool with defer_loading for it to find",
            message_values={"param": "tools.tool_search"},
        )


def _has_deferred_tool(replay: Replay) -> bool:
    return any(tool.get("defer_loading") for _, tool in flatten_namespaces(replay.tools))
