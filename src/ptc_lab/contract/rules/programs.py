"""PTC's own contract: a program, its calls and their link go back as they came."""

import re
from collections.abc import Iterator
from itertools import takewhile

from ...wire.formats import CHAT, RESPONSES
from ...wire.json_values import Json
from ...wire.kinds import (
    ANSWERS,
    CALLS,
    OUTPUTS,
    calling_program,
    ends_turn,
    final_messages,
    is_assistant_message,
    owning_program,
)
from ...wire.tools import allows, flatten, script_name
from ..differences import Differences
from ..losses import Altered, Loss, Misplaced, Missing, Surplus, Undeclared
from ..replay import Replay
from ..rule import COPY_CALLER, REPLAY, Rule

_GUIDE = "OpenAI's guide states the rule"
_UNKNOWN = "The guide forbids it. Nobody has published the API's reaction; the stand-in answers a 400 of its own."
_BINDING_FIELDS = ("type", "call_id", "name", "namespace", "arguments", "input", "action", "operation")


def _dropped(different: Differences) -> list[Missing]:
    return [each for each in different.missing if each.item.get("type") == "program"]


@Rule(
    id="program-dropped",
    passage="the-dropped-item#put-it-in-the-loop",
    mistake="The program is dropped, and its call keeps caller",
    reaction="No error. The model writes a new program and asks for the same call again.",
    grade="recorded",
    source="braintrustdata/lingua at bf50db60",
    repairs=(REPLAY,),
    effect="restart",
    binding=True,
)
def program_dropped(replay: Replay, different: Differences) -> Iterator[Loss]:
    if dropped := _dropped(different):
        linked = {calling_program(item) for item in replay.items if item.get("type") not in ANSWERS}
        yield from (each for each in dropped if each.program in linked)
    if not replay.whole or replay.compaction is not None:
        return
    # Where the file does not show the response, an item that names the program still gives it away.
    named = {each.program for each in dropped} | {item.get("call_id") for _, item in replay.each("program")} | {None}
    for index in replay.strangers:
        item = replay.items[index]
        if (program := owning_program(item)) not in named and program:
            named.add(program)
            evidence = f"which the {item.get('type')} at input[{index - replay.start}] names"
            lost = {"type": "program", "call_id": program}
            yield Missing(item=lost, at=index - replay.start, program=program, evidence=evidence)


@Rule(
    id="program-and-caller-dropped",
    passage="the-dropped-item#put-it-in-the-loop",
    mistake="The program and every caller are dropped",
    reaction="No error, and the model starts over. Only the case in which the call keeps its caller has been seen.",
    grade="assumed",
    source="An extension of program-dropped",
    repairs=(REPLAY, COPY_CALLER),
    effect="restart",
    binding=True,
    formats=(RESPONSES, CHAT),
)
def program_and_caller_dropped(replay: Replay, different: Differences) -> Iterator[Loss]:
    dropped = _dropped(different)
    yield from dropped
    if not dropped and replay.whole and replay.compaction is None and "program" not in replay.by_type:
        for index in _unlinked(replay)[:1]:
            evidence = f"though only a program may call {replay.items[index]['name']}"
            yield Missing(item={"type": "program"}, at=index - replay.start, program="", evidence=evidence)


def _unlinked(replay: Replay) -> list[int]:
    """Calls of unknown origin that have no caller, and that only a program could have made."""
    calls = [
        at for at in replay.strangers if replay.items[at].get("type") in CALLS and not owning_program(replay.items[at])
    ]
    closed = {tool.get("name") for _, tool in replay.declared if not allows(tool, "direct")} if calls else set()
    return [index for index in calls if replay.items[index].get("name") in closed - {None}]


@Rule(
    id="caller-lost",
    passage="one-exchange#follow-the-link",
    mistake="The program is kept, but a caller is missing or changed",
    reaction=_UNKNOWN,
    grade="assumed",
    source=_GUIDE,
    repairs=(COPY_CALLER,),
    binding=True,
)
def caller_lost(replay: Replay, different: Differences) -> Iterator[Loss]:
    yield from (each for each in different.altered if each.field == "caller")
    for answered, index in replay.answers:
        if answered not in replay.questions:
            continue
        call, output = replay.original(replay.questions[answered]), replay.items[index]
        differs = output.get("caller") != call.get("caller") and output.get("type") in OUTPUTS
        if differs and (program := calling_program(call) or calling_program(output)):
            yield _caller(output, index - replay.start, call.get("caller"), program)
    for index in _unlinked(replay):
        yield _caller(replay.items[index], index - replay.start, None, "")


def _caller(item: Json, at: int, due: Json | None, program: str) -> Altered:
    return Altered(item=item, at=at, field="caller", due=due, absent=not item.get("caller"), program=program)


@Rule(
    id="program-changed",
    passage="the-same-bug-elsewhere#step-through-a-stream",
    mistake="A program's code, fingerprint, calls or result do not go back as they came",
    reaction=_UNKNOWN,
    grade="assumed",
    source=_GUIDE,
    repairs=(REPLAY,),
    binding=True,
)
def program_changed(replay: Replay, different: Differences) -> Iterator[Loss]:
    yield from (each for each in different.missing if each.program is not None)
    for each in different.altered:
        if each.program is not None and (each.field in _BINDING_FIELDS or not calling_program(each.item)):
            yield each
    for index in () if replay.ledger.has_gaps else replay.strangers:
        item = replay.items[index]
        if (program := owning_program(item)) and ("program", program) in replay.ledger.items:
            yield Surplus(item=item, at=index - replay.start, program=program, why="which its program never made")
    if not any(each.item.get("type") == "program_output" for each in different.missing):
        yield from _passed_over(replay)


def _passed_over(replay: Replay) -> Iterator[Loss]:
    """The model answers only once a program has ended, so an answer after one implies its result."""
    open_programs = {item.get("call_id"): index for index, item in replay.each("program")}
    if replay.previous:
        # The server holds the program, and only its latest calls are in sight.
        for index, item in enumerate(replay.previous.output):
            if program := calling_program(item):
                open_programs.setdefault(program, index)
    for _, result in replay.each("program_output"):
        open_programs.pop(result.get("call_id"), None)
    answers = [index for index, item in replay.each("message") if ends_turn(item)] if open_programs else []
    for program, index in open_programs.items() if answers and replay.compaction is None else ():
        sent, answer = replay.sent[index], replay.sent[answers[-1]]
        if (
            sent
            and answer
            and sent.turn.precedes(answer.turn)
            and ("program_output", program) not in replay.ledger.items
        ):
            continue  # the endpoint itself left it so
        if program and program not in replay.waiting() and not _written_again(replay, index):
            result, evidence = {"type": "program_output", "call_id": program}, "though the model's answer follows"
            yield Missing(item=result, at=answers[-1] - replay.start, program=program, evidence=evidence)


def _written_again(replay: Replay, index: int) -> bool:
    """Whether the same code follows within the task, so that this program was abandoned and has no result."""
    program = replay.items[index]
    last_piece = max(at for at, item in enumerate(replay.items) if owning_program(item) == owning_program(program))
    task = takewhile(lambda item: not ends_turn(item), replay.items[last_piece + 1 :])
    return any(item.get("type") == "program" and item.get("code") == program.get("code") for item in task)


def _may_move(item: Json) -> bool:
    """Messages, searches and MCP items are no part of a program's exchange, so their place is a detail."""
    return is_assistant_message(item) or (
        str(item.get("type")).startswith(("tool_search_", "mcp_")) and not owning_program(item)
    )


@Rule(
    id="reordered",
    passage="the-dropped-item#step-it-through-both-parsers",
    mistake="Items go back in another order",
    reaction=_UNKNOWN,
    grade="assumed",
    source=_GUIDE,
    repairs=("Keep one list of items, in the order of arrival. Do not group them by type.",),
    binding=True,
)
def reordered(replay: Replay, different: Differences) -> Iterator[Loss]:
    def misplaced(index: int, before: int) -> Misplaced:
        item, start = replay.items[index], replay.start
        other = replay.items[before]
        return Misplaced(item=item, at=index - start, before=before - start, other=other, program=owning_program(item))

    for each in different.misplaced:
        pair = each.item, each.other
        matters = each.program is not None or any(item.get("type") == "reasoning" for item in pair)
        if matters and not any(map(_may_move, pair)):
            yield each
    for answered, index in replay.answers:
        if replay.questions.get(answered, index) > index:
            yield misplaced(replay.questions[answered], index)
    programs = {item.get("call_id"): index for index, item in replay.each("program")}
    for index in replay.strangers if programs else ():
        if (program := owning_program(replay.items[index])) and programs.get(program, index) > index:
            yield misplaced(programs[program], index)


@Rule(
    id="message-inserted",
    passage="one-exchange#write-the-loop",
    mistake="An assistant message of the client's own stands among the items of a waiting program",
    reaction="Nobody has published the API's reaction. The stand-in takes the message for the end of the task, so the "
    "model starts over.",
    grade="assumed",
    source="No evidence",
    repairs=(
        "Add no assistant message while a program waits. Keep a status text out of the history, or give it the phase "
        "commentary.",
    ),
    effect="restart",
)
def message_inserted(replay: Replay, _: Differences) -> Iterator[Loss]:
    # Only the last such message matters, since the model's task is all that follows it.
    answers = [index for index, item in replay.each("message") if ends_turn(item)]
    if not answers or replay.ledger.has_gaps:
        return
    index = answers[-1]
    programs_after = {owning_program(item) for item in replay.items[index + 1 :]} - {None}
    if any(item.get("role") == "user" for item in replay.items[index + 1 :]):
        # A new task has begun, so only a program that never ended is cut off.
        programs_after -= {owning_program(item) for _, item in replay.each("program_output")}
    if not programs_after:
        return
    sent = replay.sent[index]
    for item in replay.items[:index]:
        program = owning_program(item)
        if program not in programs_after:
            continue
        if sent and program in sent.turn.programs and not final_messages(sent.turn.output):
            continue  # the API itself sent the message while the program waited
        why = f"an assistant message that stands among the items of the program {program}"
        yield Surplus(item=replay.items[index], at=index - replay.start, program=program, why=why)
        return


@Rule(
    id="tools-omitted",
    passage="one-exchange#write-the-loop",
    mistake="A follow-up omits tools that a waiting program uses",
    reaction="Nobody has published the API's reaction. On the stand-in the program fails.",
    grade="assumed",
    source="No evidence",
    repairs=("Send the same tools, with their allowed_callers, in every request until the program has ended.",),
    effect="failure",
    binding=True,
)
def tools_omitted(replay: Replay, _: Differences) -> Iterator[Loss]:
    if replay.request.get("prompt") or (replay.parent and replay.parent.tools == replay.reach):
        return  # a saved prompt brings tools that are out of sight
    offered = {tool.get("name") for _, tool in flatten(replay.reach) if allows(tool, "programmatic")}
    for program, index in replay.waiting().items():
        used = {call.get("name"): None for _, call in replay.each(*CALLS) if calling_program(call) == program}
        due: list[Json] = []
        if (sent := replay.ledger.items.get(("program", program))) and sent.turn.tools is not None:
            words = {*re.findall(r"[\w$-]+", str(sent.item.get("code"))), *used}
            then = [(space, tool) for space, tool in flatten(sent.turn.tools) if allows(tool, "programmatic")]
            due = [tool for space, tool in then if {tool.get("name"), script_name(space, tool)} & words]
            used = {tool.get("name"): None for tool in due}
        if names := [name for name in used if name and name not in offered]:
            what = f"no longer lets programs call {', '.join(names)}, which the waiting program {program} uses"
            due = [tool for tool in due if tool.get("name") in names]
            yield Undeclared(item=replay.items[index], at=index - replay.start, program=program, what=what, due=due)
