"""Rules about an item that awaits the client, and its answer."""

from collections.abc import Container, Iterator

from pydantic_core import from_json

from ...wire.formats import CHAT
from ...wire.json_values import is_json
from ...wire.kinds import CALLS, answered_call_id, owning_program, pending_call_id
from ..differences import Differences
from ..losses import Invalid, Loss, Surplus, Unanswered
from ..replay import Replay
from ..rule import Rule

_AGENTIC_API = "vllm-project/agentic-api at 797804e8"


@Rule(
    id="output-not-json",
    passage="the-two-sided-fix#answer-in-json",
    mistake="An output is not JSON, and its tool has an output_schema",
    reaction="400, for direct calls too.",
    grade="recorded",
    source="braintrustdata/lingua at 402dc4d1; vercel/ai at 194aae9a",
    repairs=(
        'Send every output of such a tool as JSON text, a failure or a denial too: {"error": "..."}. JSON that misses '
        "the schema is reported to pass.",
    ),
    wording="Invalid function_call_output.output: expected a JSON string because the function declares output_schema.",
    code="invalid_value",
)
def output_not_json(replay: Replay, _: Differences) -> Iterator[Loss]:
    bound = {(space, tool.get("name")) for space, tool in replay.declared if tool.get("output_schema") is not None}
    # A deferred function's calls have its own name for their namespace.
    bound |= {(name, name) for space, name in bound if space is None}
    for answered, index in replay.answers if bound else ():
        if index >= replay.start and answered in replay.questions:
            call, output = replay.items[replay.questions[answered]], replay.items[index]
            if (call.get("namespace"), call.get("name")) in bound and not _is_json(output.get("output")):
                why = f"is not JSON, though {call.get('name')} has an output_schema"
                yield Invalid(item=output, at=index - replay.start, field="output", why=why)


def _is_json(output: object) -> bool:
    if not isinstance(output, str):
        return False
    try:
        from_json(output, allow_inf_nan=False)  # several times faster, and a little stricter than JSON
    except (ValueError, TypeError):
        return is_json(output)
    return True


@Rule(
    id="output-without-call",
    passage="one-exchange#write-the-loop",
    mistake="An output has no call",
    reaction="400, seen for direct calls.",
    grade="recorded",
    source=_AGENTIC_API,
    repairs=(
        "Send each call back before its output, with the call_id that the API gave, or use previous_response_id.",
    ),
    binding=True,
    wording="No tool call found for function call output with call_id {call_id}.",
)
def output_without_call(replay: Replay, different: Differences) -> Iterator[Loss]:
    strays = [(answered, index) for answered, index in replay.answers if answered not in replay.questions]
    dropped = {pending_call_id(each.item): each for each in different.missing} if strays else {}
    for answered, index in strays:
        output, known = replay.items[index], answered in replay.ledger.questions
        unknown_to_the_server = replay.previous and not known and not replay.ledger.has_gaps
        if answered in dropped:
            yield dropped[answered]
        elif (replay.whole and replay.compaction is None) or unknown_to_the_server:
            yield Surplus(item=output, at=index - replay.start, why="but no such call", program=owning_program(output))


def _unanswered(replay: Replay, kinds: Container[object]) -> Iterator[Loss]:
    for question in replay.unanswered:
        index = replay.questions[question]
        item, sent = replay.original(index), replay.sent[index]
        if item.get("type") in kinds and not item.get("async"):
            turn, facts = sent.turn if sent else None, {"call_id": question}
            yield Unanswered(item=item, at=index - replay.start, program=owning_program(item), turn=turn, facts=facts)


@Rule(
    id="call-without-output",
    passage="one-exchange#write-the-loop",
    mistake="A call has no output",
    reaction="400, seen for direct calls.",
    grade="recorded",
    source=_AGENTIC_API,
    repairs=("Answer every call with an output item of the same call_id, even one whose status says in_progress.",),
    binding=True,
    wording="No tool output found for function call {call_id}.",
)
def call_without_output(replay: Replay, _: Differences) -> Iterator[Loss]:
    return _unanswered(replay, CALLS)


@Rule(
    id="approval-unanswered",
    passage="one-exchange#write-the-loop",
    mistake="An MCP approval request has no answer",
    reaction="400.",
    grade="reported",
    source="Several apps, mostly on Azure",
    repairs=("Answer it with an mcp_approval_response whose approval_request_id is the request's id.",),
    wording="The following MCP approval requests do not have an approval: {id}",
)
def approval_unanswered(replay: Replay, _: Differences) -> Iterator[Loss]:
    return _unanswered(replay, ["mcp_approval_request"])


@Rule(
    id="search-unanswered",
    passage="one-exchange#write-the-loop",
    mistake="A tool search that the client runs has no output",
    reaction="400.",
    grade="reported",
    source="Several gateways",
    repairs=('Answer it with a tool_search_output that has its call_id, "execution": "client" and the tools found.',),
    wording="No tool output found for tool search call {call_id}.",
)
def search_unanswered(replay: Replay, _: Differences) -> Iterator[Loss]:
    return _unanswered(replay, ["tool_search_call"])


@Rule(
    id="chat-unpaired",
    passage="the-same-bug-elsewhere#chat-completions",
    mistake="Chat Completions: a call has no tool message, or a tool message has no call",
    reaction="Refused. One gateway documents the rule; the stand-in answers a 400 of its own.",
    grade="assumed",
    source="The Numes gateway's documentation, not OpenAI's",
    repairs=("Follow the assistant's message at once with one tool message for each of its tool_calls.",),
    formats=(CHAT,),
)
def chat_unpaired(replay: Replay, _: Differences) -> Iterator[Loss]:
    waiting: dict[str | None, int] = {}
    for index, item in enumerate([*replay.items, {}]):
        if item.get("type") in CALLS:
            waiting[pending_call_id(item)] = index
        elif item.get("type") == "function_call_output":
            if waiting.pop(answered_call_id(item), None) is None:
                yield Surplus(item=item, at=index, why="but no such call just before it")
        elif waiting:
            yield from (Unanswered(item=replay.items[at], at=at) for at in waiting.values())
            waiting = {}
