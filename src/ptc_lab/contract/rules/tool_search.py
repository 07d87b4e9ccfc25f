"""Rules about deferred tools and the search that loads them."""

from collections.abc import Iterator

from ...wire.tools import flatten
from ..deferred_tools import SEARCH, client_searches, search_tool
from ..differences import Differences
from ..losses import Loss, Undeclared
from ..replay import Replay
from ..rule import Rule

_PASSAGE = "designing-for-programs#search-before-the-program-starts"


def _defers(replay: Replay) -> bool:
    return any(tool.get("defer_loading") for _, tool in flatten(replay.tools))


@Rule(
    id="search-tool-missing",
    passage=_PASSAGE,
    mistake="A tool has defer_loading, but the search tool is not sent",
    reaction="400.",
    grade="reported",
    source="davidmovas/postulator",
    repairs=(f'Add {{"type": "{SEARCH}"}} to the tools of each request, or remove defer_loading.',),
    wording="Invalid Value: 'tools.defer_loading'. Deferred tools require tools.tool_search.",
)
def search_tool_missing(replay: Replay, _: Differences) -> Iterator[Loss]:
    if _defers(replay) and not search_tool(replay.tools):
        what, field = "defers a tool, but lacks the search tool", "tools.defer_loading"
        yield Undeclared(item={}, at=0, field=field, what=what, due=[{"type": SEARCH}], facts={"param": field})


@Rule(
    id="nothing-deferred",
    passage=_PASSAGE,
    mistake="The hosted search tool is sent, but no tool has defer_loading",
    reaction="400.",
    grade="reported",
    source="Several projects",
    repairs=("Set defer_loading on the tools to search for (in a namespace, on its members), or drop the search.",),
    wording="Invalid Value: 'tools.tool_search'. tools.tool_search requires at least one deferred tool.",
)
def nothing_deferred(replay: Replay, _: Differences) -> Iterator[Loss]:
    out_of_sight = replay.request.get("prompt")  # a saved prompt brings tools of its own
    if search_tool(replay.tools) and not (client_searches(replay.tools) or _defers(replay) or out_of_sight):
        what, field = "has the hosted search tool, but defers no tool", "tools.tool_search"
        yield Undeclared(item={}, at=0, field=field, what=what, due=[], facts={"param": field})
