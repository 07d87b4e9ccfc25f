"""Mistakes that the API lets pass, and that cost no program."""

from collections.abc import Iterator

from ...wire.formats import CHAT, RESPONSES
from ...wire.tools import HOSTED, allows
from ..deferred_tools import client_searches
from ..differences import Differences
from ..losses import Loss, Undeclared
from ..replay import Replay
from ..rule import REPLAY, Rule


def _switches(replay: Replay) -> tuple[bool, bool]:
    """Whether the hosted tool is there, and whether any tool opts in."""
    hosted = opted_in = False
    for _, tool in replay.declared:
        hosted = hosted or tool.get("type") == HOSTED
        opted_in = opted_in or allows(tool, "programmatic")
    return hosted, opted_in


@Rule(
    id="hosted-tool-unused",
    passage="the-request#who-may-call-it",
    mistake="The hosted tool is sent, but no tool allows programmatic",
    reaction="Accepted. The model calls the tools directly.",
    grade="reported",
    source="Accounts of live runs",
    repairs=('Add "programmatic" to the allowed_callers of each tool that a program may call.',),
    effect="none",
)
def hosted_tool_unused(replay: Replay, _: Differences) -> Iterator[Loss]:
    if _switches(replay) == (True, False) and len(replay.declared) > 1 and not client_searches(replay.tools):
        what = "has the hosted tool, but no tool that a program may call"
        yield Undeclared(item={}, at=0, field="allowed_callers", what=what, due=[])


@Rule(
    id="hosted-tool-missing",
    passage="the-request#who-may-call-it",
    mistake="A tool allows programmatic, but the hosted tool is not sent",
    reaction="No program can run. The stand-in makes direct calls where the tools allow them.",
    grade="assumed",
    source="OpenAI's guide states the rule",
    repairs=(f'Add {{"type": "{HOSTED}"}} to the tools of each request.',),
    effect="none",
)
def hosted_tool_missing(replay: Replay, _: Differences) -> Iterator[Loss]:
    if _switches(replay) == (False, True):
        what = "lets programs call a tool, but lacks the hosted tool"
        yield Undeclared(item={}, at=0, field="tools", what=what, due=[{"type": HOSTED}])


@Rule(
    id="reasoning-details-lost",
    passage="the-same-bug-elsewhere#chat-completions",
    mistake="Chat Completions: reasoning_details is dropped or changed",
    reaction="It may hold signed state, which is then gone. No recording shows what an endpoint does next.",
    grade="assumed",
    source="The Numes gateway's documentation, not OpenAI's",
    repairs=("Send the assistant's message back whole, with the fields that your code does not know.",),
    effect="none",
    formats=(CHAT,),
)
def reasoning_details_lost(_: Replay, different: Differences) -> Iterator[Loss]:
    return (each for each in different.altered if each.field == "reasoning_details")


@Rule(
    id="detail-lost",
    passage="the-dropped-item#step-it-through-both-parsers",
    mistake="Something else does not go back as it came, such as a message's phase",
    reaction="No refusal is known. The model goes on with less than it had.",
    grade="assumed",
    source="OpenAI's guide asks for every item, and its types for phase",
    repairs=(REPLAY,),
    effect="none",
    formats=(RESPONSES, CHAT),
)
def detail_lost(_: Replay, different: Differences) -> list[Loss]:
    return [*different.missing, *different.altered, *different.misplaced]
