"""Rules about what a client must not do while a program waits for tool outputs."""

import re
from collections.abc import Iterator

from ...wire.json_values import Json
from ...wire.kinds import (
    CALL_TYPES,
    ROOT_AGENT,
    calling_program_id,
    final_messages,
    is_from_subagent,
    owning_program_id,
)
from ...wire.tools import allows_caller, flatten_namespaces, name_in_program
from ..differences import Differences
from ..losses import ExtraItem, Loss, MissingTools
from ..replay import Replay
from ..rule import Rule
from .common import THE_STAND_IN


@Rule(
    id="message-inserted",
    mistake="The client adds an assistant message between the items of a waiting program",
    reaction=f"Nobody has published what the API does. {THE_STAND_IN} treats the message as the assistant's final "
    "answer, so the model starts over with a new program.",
    grade="assumed",
    source="No evidence",
    fixes=(
        "Do not add an assistant message to the conversation while a program waits for tool outputs. Keep status "
        'texts out of the conversation, or send them with "phase": "commentary".',
    ),
    lesson_section="one-exchange#mistakes-in-a-history",
    effect="restart",
)
def message_inserted(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report a final message that has items of one program both before and after it."""
    # Only the last final message matters, because the model works on the turn that follows it.
    message_index = replay.last_final_message_index()
    if message_index is None or replay.ledger.has_gaps:
        return
    later_program_ids = _programs_continued_after(replay, message_index)
    if not later_program_ids:
        return

    response = replay.response_of(message_index)
    for index, item in enumerate(replay.items[:message_index]):
        program_id = owning_program_id(item)
        if program_id not in later_program_ids:
            continue
        if response and program_id in response.program_ids and not final_messages(response.output):
            continue  # the API itself sent the message while the program waited
        if replay.agents[index] != ROOT_AGENT and "agent" in replay.original(message_index):
            continue  # the root agent may answer while a subagent's program still runs
        yield ExtraItem(
            item=replay.items[message_index],
            index=replay.request_index(message_index),
            program_id=program_id,
            reason=f"with the role assistant, between the items of the waiting program {program_id}",
        )
        return


def _programs_continued_after(replay: Replay, message_index: int) -> set[str | None]:
    """Return the ids of the programs that have items after a message. If the user wrote since, omit finished ones."""
    later_items = replay.items[message_index + 1 :]
    program_ids = {owning_program_id(item) for item in later_items}
    program_ids.discard(None)

    if any(item.get("role") == "user" and not is_from_subagent(item) for item in later_items):
        # A new turn has begun. A program that has ended by now was not interrupted.
        for _, program_output in replay.items_of_type("program_output"):
            program_ids.discard(owning_program_id(program_output))
    return program_ids


@Rule(
    id="tools-omitted",
    mistake="A request leaves out tools that a waiting program uses",
    reaction=f"Nobody has published what the API does. On {THE_STAND_IN}, the program fails.",
    grade="assumed",
    source="No evidence",
    fixes=("Send the same tools, with the same allowed_callers, in every request until the program has ended.",),
    lesson_section="one-exchange#mistakes-in-a-history",
    effect="failure",
    required_by_ptc=True,
)
def tools_omitted(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each waiting program that uses a tool which this request does not allow programs to call."""
    if replay.request.get("prompt"):
        return  # a saved prompt can bring tools that we cannot see
    if replay.parent and replay.parent.tools == replay.callable_tools:
        return  # the tools have not changed

    allowed_names = set()
    for _namespace, tool in flatten_namespaces(replay.callable_tools):
        if allows_caller(tool, "programmatic"):
            allowed_names.add(tool.get("name"))

    for program_id, index in replay.waiting_programs().items():
        used_names = dict.fromkeys(_tools_used_by(replay, program_id))  # each name once, in order
        omitted_names = [name for name in used_names if name and name not in allowed_names]
        if omitted_names:
            listed_names = ", ".join(omitted_names)
            yield MissingTools(
                item=replay.items[index],
                index=replay.request_index(index),
                program_id=program_id,
                problem=f"does not allow programs to call {listed_names}, which the waiting program {program_id} uses",
            )


def _tools_used_by(replay: Replay, program_id: str) -> list[str | None]:
    """Return the names of the tools that a program has called, or may yet call. A name may be repeated."""
    called_names = []
    for _, call in replay.items_of_type(*CALL_TYPES):
        if calling_program_id(call) == program_id:
            called_names.append(call.get("name"))

    program = replay.ledger.find_program(program_id)
    if program is None or program.response.tools is None:
        return called_names

    # We know the program's code and the tools that it started with, so we can include the calls still to come.
    mentioned_words = {*_words_in_code(program.item), *called_names}
    used_names = []
    for namespace, tool in flatten_namespaces(program.response.tools):
        is_mentioned = tool.get("name") in mentioned_words or name_in_program(namespace, tool) in mentioned_words
        if is_mentioned and allows_caller(tool, "programmatic"):
            used_names.append(tool.get("name"))
    return used_names


def _words_in_code(program: Json) -> list[str]:
    """Return all that could be a tool's name in a program's code. A name can have hyphens, as in `tools["a-b"]`."""
    return re.findall(r"[\w$-]+", str(program.get("code")))
