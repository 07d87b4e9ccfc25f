"""Rules about single items, for which the API is known to refuse a request."""

from collections.abc import Iterator
from dataclasses import replace

from ...wire.formats import CHAT, RESPONSES
from ...wire.kinds import ANSWERS, CALLS, OUTPUTS, is_assistant_message, owning_program
from ..deferred_tools import loaded
from ..differences import Differences
from ..ledger import cue_of
from ..losses import Altered, Invalid, Loss, Missing, Surplus
from ..replay import Replay
from ..rule import REPLAY, Rule

REQUIRED = {
    "program": ("id", "call_id", "code", "fingerprint"),
    "program_output": ("id", "call_id", "result", "status"),
    "function_call": ("call_id", "name", "arguments"),
    "custom_tool_call": ("call_id", "name", "input"),
    "function_call_output": ("call_id", "output"),
    "custom_tool_call_output": ("call_id", "output"),
    "message": ("role", "content"),
    "item_reference": ("id",),
}
ADDED_TO_CALLS = ("async_", "parsed_arguments")
MAX_CALL_ID = 64
MAX_TEXT = 10_485_760
_TEXTS = {"program": ("code", "fingerprint"), "program_output": ("result",), "function_call_output": ("output",)}


def lacking(replay: Replay, index: int, field: str) -> Altered:
    item, sent = replay.original(index), replay.sent[index]
    return Altered(
        item=item, at=index - replay.start, field=field, due=item.get(field), absent=True, program=owning_program(item),
        turn=sent.turn if sent else None,
    )  # fmt: skip


@Rule(
    id="unknown-previous-response",
    passage="one-exchange#every-field",
    mistake="previous_response_id names no stored response",
    reaction="400. Only a WebSocket can continue its latest response unstored.",
    grade="reported",
    source="Accounts of live runs",
    repairs=("Set store to true on the response that you continue, or replay its items instead.",),
    wording="Previous response with id '{id}' not found.",
    code="previous_response_not_found",
)
def unknown_previous_response(replay: Replay, _: Differences) -> Iterator[Loss]:
    name = replay.request.get("previous_response_id")
    if name and (turn := replay.ledger.responses.get(name)) and not turn.stored:
        item = {"type": "previous_response_id", "id": name}
        yield Invalid(item=item, at=0, field="response", why="was not stored", facts={"param": item["type"]})


@Rule(
    id="item-not-stored",
    passage="one-exchange#every-field",
    mistake="With store false, an item goes back by its id alone, as reasoning does without its encrypted_content",
    reaction="404, seen for reasoning.",
    grade="reported",
    source="vercel/ai 7543; earendil-works/pi 3369",
    repairs=('Put "reasoning.encrypted_content" in each request\'s include, and send items back whole.',),
    wording="Item with id '{id}' not found. Items are not persisted when `store` is set to false.",
    status=404,
)
def not_stored(replay: Replay, _: Differences) -> Iterator[Loss]:
    for index in replay.references:
        if (sent := replay.sent[index]) and not sent.turn.stored:
            yield Invalid(item=sent.item, at=index - replay.start, field="id", why="names nothing that was stored")
    if replay.request.get("store") is False:
        for index, item in replay.each("reasoning"):
            own = index >= replay.start and index not in replay.references
            if own and item.get("id") and not item.get("encrypted_content"):
                loss = lacking(replay, index, "encrypted_content")
                yield loss if loss.due else replace(loss, turn=None)


@Rule(
    id="unknown-field",
    passage="one-exchange#write-the-loop",
    mistake="An item carries a field that the openai package added",
    reaction="400 for status: null on reasoning, which a plain model_dump() writes. For async_, parsed_arguments and "
    "parsed, the same is only assumed.",
    grade="reported",
    source="openai/openai-python 3008; 1jehuang/jcode 1028",
    repairs=(
        "Send only the fields that arrived: use item.to_dict(), not model_dump(), and after responses.stream() or "
        "parse() also remove parsed_arguments and parsed.",
    ),
    wording="Unknown parameter: 'input[{index}].{field}'.",
    code="unknown_parameter",
)
def unknown_field(replay: Replay, _: Differences) -> Iterator[Loss]:
    added = [(index, "status") for index, item in replay.each("reasoning") if item.get("status", "") is None]
    for name in ADDED_TO_CALLS:
        added += [(index, name) for index in replay.questions.values() if name in replay.items[index]]
    for index, item in replay.each("message"):
        if is_assistant_message(item) and isinstance(item.get("content"), list):
            parts = enumerate(item["content"])
            added += [
                (index, f"content[{n}].parsed") for n, part in parts if isinstance(part, dict) and "parsed" in part
            ]
    for index, field in sorted(added):
        if not (replay.sent[index] and field in replay.original(index)):
            why = "a field that the API never sent"
            yield Surplus(item=replay.items[index], at=index - replay.start, field=field, why=why)


@Rule(
    id="missing-field",
    passage="one-exchange#every-field",
    mistake="An item lacks a required field, such as the id of a program or of its program_output",
    reaction="400, seen for a program_output with no id. The fields are documented as required.",
    grade="reported",
    source="combycode/llm-sdk-ts at d5d7ca4a",
    repairs=("Keep every field when you store items, ids included.",),
    binding=True,
    wording="Missing required parameter: 'input[{index}].{field}'.",
    code="missing_required_parameter",
)
def missing_field(replay: Replay, _: Differences) -> Iterator[Loss]:
    for kind, indexes in replay.by_type.items():
        for field in REQUIRED.get(str(kind), ()):
            for index in indexes:
                if replay.items[index].get(field) is None:
                    yield lacking(replay, index, field)


@Rule(
    id="too-long",
    passage="one-exchange#every-field",
    mistake="A value is over its documented length",
    reaction=f"400. A call id has at most {MAX_CALL_ID} characters; a program's code, fingerprint and result, and an "
    f"output, {MAX_TEXT:,}; a tool's name {CHAT.max_tool_name_length} in Chat Completions and 128 in a namespace.",
    grade="reported",
    source="OpenAI's OpenAPI file; NousResearch/hermes-agent PR 72006",
    repairs=("Send back the ids that the API gave, and shorten a long result before you send it.",),
    wording="Invalid '{param}': string too long. Expected a string with maximum length {limit}, but got a string with "
    "length {length} instead.",
    code="string_above_max_length",
    formats=(RESPONSES, CHAT),
)
def too_long(replay: Replay, _: Differences) -> Iterator[Loss]:
    def loss(value: str, limit: int, kind: object, at: int, field: str, param: str) -> Loss:
        why = f"has {len(value):,} characters, over the limit of {limit:,}"
        facts = {"param": param, "limit": limit, "length": len(value)}
        return Invalid(item={"type": f"{kind} at {param.partition('.')[0]}"}, at=at, field=field, why=why, facts=facts)

    name_limit = replay.format.max_tool_name_length
    for at, tool in enumerate(replay.tools):
        if name_limit is not None and len(tool.get("name") or "") > name_limit:
            yield loss(tool["name"], name_limit, "tool", at, "name", f"tools[{at}].function.name")
        for place, member in enumerate(tool["tools"] if tool.get("type") == "namespace" and tool.get("tools") else ()):
            if len(member.get("name") or "") > 128:
                yield loss(member["name"], 128, "tool", at, "name", f"tools[{at}].tools[{place}].name")
    if not replay.format.has_items:
        return
    for at, item in enumerate(replay.items[replay.start :]):
        if len(item.get("call_id") or "") > MAX_CALL_ID:
            yield loss(item["call_id"], MAX_CALL_ID, item.get("type"), at, "call_id", f"input[{at}].call_id")
        for field in _TEXTS.get(item.get("type") or "", ()):
            if isinstance(text := item.get(field), str) and len(text) > MAX_TEXT:
                yield loss(text, MAX_TEXT, item["type"], at, field, f"input[{at}].{field}")


@Rule(
    id="program-id",
    passage="one-exchange#every-field",
    mistake="A program's id does not start with cm",
    reaction="400.",
    grade="recorded",
    source="braintrustdata/lingua at 402dc4d1",
    repairs=("Send back the id that the API gave.",),
    binding=True,
    wording="Invalid 'input[{index}].id': '{id}'. Expected an ID that begins with 'cm'.",
    code="invalid_value",
)
def program_id(replay: Replay, _: Differences) -> Iterator[Loss]:
    for index, item in replay.each("program"):
        given = item.get("id")
        if given is None or given.startswith("cm"):
            continue
        if replay.sent[index] is None:
            yield Invalid(item=item, at=index - replay.start, field="id", why=f"is {given}, and must start with cm")
        elif replay.original(index).get("id") != given:
            yield replace(lacking(replay, index, "id"), absent=False, facts={"id": given})


@Rule(
    id="duplicate-item",
    passage="one-exchange#write-the-loop",
    mistake="An item is sent twice",
    reaction="400, seen for an item with an id.",
    grade="reported",
    source="earendil-works/pi 5151; vercel/ai 13307",
    repairs=("Add each item to the history once. With previous_response_id, send only what is new.",),
    wording="Duplicate item found with id {id}. Remove duplicate items from your input and try again.",
)
def duplicate(replay: Replay, _: Differences) -> Iterator[Loss]:
    seen: set[object] = {None}
    for index, item in enumerate(replay.items):
        name = item.get("id")
        pair = (item.get("type"), item["call_id"]) if item.get("call_id") else None
        again = (name is not None and name in seen) or (pair is not None and pair in seen)
        if again or (replay.previous and index >= replay.start and _held_already(replay, index)):
            yield Surplus(item=item, at=index - replay.start, why="which the conversation already holds")
        seen.add(name)
        seen.add(pair)


def _held_already(replay: Replay, index: int) -> bool:
    """Whether a stored request repeats something from before the response that it continues."""
    item = replay.items[index]
    sent = replay.ledger.questions.get(cue_of(item) or "") if item.get("type") in ANSWERS else replay.sent[index]
    named = item.get("id") or item.get("call_id")
    return bool(
        named and sent and replay.previous and sent.turn.precedes(replay.previous) and not sent.item.get("async")
    )


@Rule(
    id="namespace-dropped",
    passage="the-dropped-item#step-it-through-both-parsers",
    mistake="A call has lost its namespace",
    reaction="400.",
    grade="reported",
    source="vercel/ai PR 15193",
    repairs=(REPLAY,),
    binding=True,
    wording="Missing namespace for function_call '{name}'.",
)
def namespace_dropped(replay: Replay, different: Differences) -> Iterator[Loss]:
    yield from (each for each in different.altered if each.field == "namespace" and each.absent)
    if grouped := {tool.get("name") for space, tool in replay.declared if space}:
        grouped -= {tool.get("name") for space, tool in replay.declared if not space}
        for index, call in replay.each(*CALLS):
            if call.get("name") in grouped and not call.get("namespace") and not replay.sent[index]:
                yield lacking(replay, index, "namespace")
    loaded_at = _deferred_tools_loaded(replay)
    if loaded_at:
        for index, call in replay.each(*CALLS):
            is_loaded = loaded_at.get(call.get("name"), index) < index
            if is_loaded and not call.get("namespace") and not replay.sent[index]:
                yield lacking(replay, index, "namespace")


def _deferred_tools_loaded(replay: Replay) -> dict[object, int]:
    """Return where a search first loaded each deferred top-level tool. Its calls have its name for their namespace."""
    loaders = list(replay.each("tool_search_output"))
    if replay.previous:
        loaders = [(-1, item) for item in replay.previous.loaders] + loaders
    loaded_at: dict[object, int] = {}
    for index, loader in loaders:
        for tool in loaded([loader]):
            if tool.get("defer_loading") and tool.get("name"):
                loaded_at.setdefault(tool["name"], index)
    # A call without a namespace is right if a tool of that name is also there without a search.
    for namespace, tool in replay.declared:
        if namespace is None and not tool.get("defer_loading"):
            loaded_at.pop(tool.get("name"), None)
    return loaded_at


@Rule(
    id="reasoning-stranded",
    passage="the-dropped-item#step-it-through-both-parsers",
    mistake="A reasoning item is kept with its id, and all that followed it is dropped",
    reaction="400.",
    grade="reported",
    source="continuedev/continue 8933",
    repairs=(REPLAY,),
    wording="Item '{id}' of type 'reasoning' was provided without its required following item.",
)
def reasoning_stranded(replay: Replay, _: Differences) -> Iterator[Loss]:
    for index, item in replay.each("reasoning"):
        if index < replay.start or not item.get("id"):
            continue
        last = index + 1 == len(replay.items)
        after = {"role": "user"} if last else replay.items[index + 1]
        own = after.get("role", "assistant") != "assistant" or after.get("type") in OUTPUTS
        if own and (last or not replay.sent[index + 1]):
            follower, facts = {"type": "following item"}, {"id": item["id"]}
            evidence = f"which the reasoning {item['id']} needs"
            yield Missing(item=follower, at=index + 1 - replay.start, evidence=evidence, facts=facts)


@Rule(
    id="reasoning-dropped",
    passage="the-dropped-item#step-it-through-both-parsers",
    mistake="The reasoning before a program, or before a call that keeps its id, is dropped",
    reaction="400.",
    grade="reported",
    source="combycode/llm-sdk-ts at d5d7ca4a; continuedev/continue 12056",
    repairs=(REPLAY,),
    wording="Item '{id}' of type '{kind}' was provided without its required 'reasoning' item: '{reasoning}'.",
)
def reasoning_dropped(replay: Replay, different: Differences) -> Iterator[Loss]:
    for loss in different.missing:
        if loss.item.get("type") == "reasoning" and loss.item.get("id") and loss.turn:
            index = different.kept[loss.turn].get(loss.place + 1)
            after = {} if index is None else replay.items[index]
            if after.get("id") and after.get("type") in ("program", "function_call"):
                kind = "code_mode" if after["type"] == "program" else after["type"]
                yield replace(loss, facts={"id": after["id"], "kind": kind, "reasoning": loss.item["id"]})
