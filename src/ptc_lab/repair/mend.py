"""One request, mended: the contract names each loss, and each is undone unless the client may have meant it."""

from collections import Counter
from dataclasses import dataclass, field

from ..contract import Ledger, Replay, Turn, Violation, compare
from ..contract.losses import Altered, Invalid, Loss, Misplaced, Missing, Surplus
from ..wire.errors import PTCError
from ..wire.kinds import CALLS, answer_id, is_answer, is_reply, owner_of, program_of, question_id
from ..wire.sdk import without
from ..wire.tools import allows
from ..wire.values import Json
from .memory import Remembered
from .opening import has_hosted_tool
from .prose import as_json
from .restore import Restoration, words


class ForgottenError(PTCError):
    def __init__(self, call_id: object) -> None:
        super().__init__(
            f"PTC Lab repair: the call {call_id} may belong to a waiting program that the repair does not remember, "
            "so going on could start the work over. Give every process the same `state` file and the same key. "
            "If the memory has expired, start a new conversation."
        )


@dataclass
class Mended:
    items: list[Json]
    replay: Replay
    """Of `items`."""
    notes: Counter[str] = field(default_factory=Counter)
    """What was undone. If nothing, `items` is as it was given."""


def mend(request: Json, items: list[Json], turns: list[Remembered], opens: dict[Remembered, int]) -> Mended:
    ledger, made = Ledger(), dict[Remembered, Turn]()
    ledger.has_gaps = True
    turn = None
    for each in turns:
        done: dict[object, Json] = {key: value for key, value in each.done.items()}  # noqa: C416
        turn = Turn(
            each.output, turn, stored=each.stored, tools=request.get("tools"), done=done, compaction=each.compaction
        )
        made[each] = turn
        ledger.add(turn, each.ids[-1] if each.ids else None)
    ledger.replies.clear()  # only an id, or its place, says whose a message is

    replay = Replay({**request, "input": items}, ledger)
    for each in opens.keys() & made.keys():
        replay.drawn.setdefault(made[each], opens[each])
    mended, violations = Mended(items, replay), compare(replay)
    if not replay.stored and any(isinstance(each.loss, Missing | Misplaced) and each.loss.turn for each in violations):
        missing = [each.loss for each in violations if isinstance(each.loss, Missing)]
        restored = Restoration(replay, items, missing, [item for each in turns for item in each.answers]).items()
        if restored != items:
            had = set(map(id, items))
            added = Counter(str(item.get("type")) for item in restored if id(item) not in had)
            mended = Mended(restored, Replay({**request, "input": restored}, ledger), added or Counter(order=1))
            violations = compare(mended.replay)
    _correct(mended, violations)
    return mended


def _correct(mended: Mended, violations: list[Violation]) -> None:
    changed: dict[int, Json | None] = {}
    for rule, loss in violations:
        if 0 <= loss.at < len(mended.items) and (item := changed.get(loss.at, mended.items[loss.at])):
            corrected = None if rule.id == "duplicate-item" else _corrected(item, loss, mended.replay)
            if corrected != item:
                changed[loss.at] = corrected
                mended.notes["JSON" if isinstance(loss, Invalid) else loss.field or "a duplicate"] += 1
    if changed:
        mended.items = [each for at, item in enumerate(mended.items) if (each := changed.get(at, item))]


def _corrected(item: Json, loss: Loss, replay: Replay) -> Json:
    match loss:
        case Altered(field=str(name)) if loss.due is not None and not _is_an_edit(item, loss):
            return {**item, name: loss.due}
        case Surplus(field=str(name)) if name.endswith(".parsed"):
            return {
                **item,
                "content": [without(part, "parsed") if isinstance(part, dict) else part for part in item["content"]],
            }
        case Surplus(field=str(name)):
            return without(item, name)
        case Invalid(field="output") if (answered := answer_id(item)) in replay.questions:
            call = replay.items[replay.questions[answered or ""]]
            schemas = (tool.get("output_schema") for _, tool in replay.declared if tool.get("name") == call.get("name"))
            schema = next((each for each in schemas if isinstance(each, dict)), {})
            return {**item, "output": as_json(item.get("output"), schema) or item.get("output")}
    return item


def _is_an_edit(item: Json, loss: Altered) -> bool:
    """Outside a program, a message's words and a call's arguments are the client's to change."""
    if is_reply(loss.item):
        return words([item]) != words([loss.item])
    return loss.program is None and not loss.absent and loss.field not in ("id", "encrypted_content")


def doubtful_call(replay: Replay, *, aware: bool) -> str | None:
    """An answered call of the task at hand that may be a forgotten program's. Raises where that is likely.

    `aware` says that the client asked for programs itself.
    """
    items = replay.items
    start = next((at for at in range(len(items), 0, -1) if is_answer(items[at - 1])), 0)
    programs = {item.get("call_id") for _, item in replay.each("program")}
    waiting = (programs & replay.waiting().keys()) if programs else set()
    open_to_programs = {tool.get("name"): tool for _, tool in replay.declared if allows(tool, "programmatic")}
    doubt = None
    for answered, index in replay.answers if has_hosted_tool(replay.tools) else ():
        if index < start or answered in replay.ledger.questions:
            continue
        call = items[replay.questions[answered]] if answered in replay.questions else None
        if call is None:  # the server holds it
            doubt = doubt or (None if program_of(items[index]) else answered)
            continue
        owner, tool = program_of(call) or program_of(items[index]), open_to_programs.get(call.get("name"))
        if owner in programs or call.get("type") not in CALLS or not (owner or tool):
            continue
        looks_direct = aware and not owner and tool and allows(tool, "direct") and call.get("status") == "completed"
        if not (looks_direct or waiting or replay.compaction is not None):
            raise ForgottenError(answered)
        doubt = answered
    return doubt


def continued(mended: Mended) -> tuple[str | None, list[Json]]:
    """The `parent` and the `answers` to remember with the response to this request."""
    replay = mended.replay
    asked = replay.ledger.questions.get(replay.answers[-1][0]) if replay.answers else None
    if asked is None or any(map(is_answer, replay.items[replay.answers[-1][1] :])):
        return None, []
    own = {question_id(item) for item in asked.turn.output if owner_of(item)} - {None}
    answers = [item for item in mended.items[-2 * len(asked.turn.output) :] if answer_id(item) in own]
    return f"call {replay.answers[-1][0]}", answers
