"""Every way in which a request's history differs from what the API sent, before any rule is asked."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..wire.json_values import Json
from ..wire.kinds import final_messages, is_assistant_message, owning_program
from .fields import alterations
from .ledger import Sent, Turn, compaction_key
from .losses import Altered, Misplaced, Missing
from .replay import Replay


@dataclass(slots=True)
class Differences:
    missing: list[Missing] = field(default_factory=list)
    altered: list[Altered] = field(default_factory=list)
    misplaced: list[Misplaced] = field(default_factory=list)
    kept: dict[Turn, dict[int, int]] = field(default_factory=dict)
    """For each response: from an item's place there to its index in the request."""


def differences(replay: Replay) -> Differences:
    found = Differences(kept={turn: {} for turn in replay.drawn})
    # The furthest item so far, and its index: of all, and of those that are not messages, whose order matters more.
    furthest = firm = (-1, -1), 0
    for index, sent in enumerate(replay.sent):
        if sent is None:
            continue
        turn, place, original = sent
        kept = found.kept[turn]
        if place in kept:
            continue  # a second copy
        kept[place] = index
        if turn.format is not replay.format:
            continue  # the conversation moved to the other format, which has other fields
        if replay.items[index] != original:
            found.altered += alterations(sent, replay.items[index], index - replay.start)
        rank, is_message = (turn.depth, place), "role" in original
        if rank < furthest[0]:
            ahead = firm if rank < firm[0] and not is_message else furthest
            found.misplaced.append(_misplaced(replay, sent, index, ahead[1]))
        else:
            furthest = rank, index
        if rank > firm[0] and not is_message:
            firm = rank, index
    if not replay.stored:
        found.missing += _missing(replay, found.kept)
    return found


def _misplaced(replay: Replay, sent: Sent, index: int, before: int) -> Misplaced:
    other = replay.original(before)
    return Misplaced(
        item=sent.item, at=index - replay.start, before=before - replay.start, other=other,
        program=owning_program(sent.item) or owning_program(other), turn=sent.turn,
    )  # fmt: skip


def _missing(replay: Replay, kept: dict[Turn, dict[int, int]]) -> Iterator[Missing]:
    """Only a response that the request draws on must be whole in it, so finished turns may be trimmed."""
    gaps = [turn for turn in kept if len(kept[turn]) < len(turn.output) or (turn.parent and turn.parent not in kept)]
    if not gaps:
        return
    traces = {owning_program(replay.original(index)) for index in range(len(replay.items))}
    traces |= {
        owning_program(sent.item) for answered, _ in replay.answers if (sent := replay.ledger.questions.get(answered))
    }
    due = {turn: replay.drawn[turn] for turn in gaps if not _trimmed_to_its_answer(turn, kept[turn], traces)}
    for turn in list(due):
        # A program goes back whole, so each of its responses needs the one before it.
        while (parent := turn.parent) and parent not in kept and parent.programs & (traces | turn.programs):
            due[parent], kept[parent], turn = due[turn], {}, parent
    for turn in sorted(due, key=lambda each: each.depth):
        yield from _absent(replay, turn, kept[turn], due[turn])


def _trimmed_to_its_answer(turn: Turn, kept: dict[int, int], traces: set[str | None]) -> bool:
    """All of a finished program is gone, and only the message that followed it is kept."""
    programs = turn.programs
    if not programs or programs & traces or not final_messages(turn.output):
        return False
    return all(is_assistant_message(turn.output[place]) for place in kept)


def _absent(replay: Replay, turn: Turn, kept: dict[int, int], at: int) -> Iterator[Missing]:
    compaction = turn.compaction
    for place, item in enumerate(turn.output):
        if item.get("type") == "compaction":
            compaction = compaction_key(item)
        if place in kept:
            at = kept[place] + 1
        elif replay.compaction not in (None, compaction) or _says_nothing(item):
            continue  # what came before the request's compaction item may go
        elif turn.format is replay.format or _is_unfinished_program(replay, item):
            yield Missing(item=item, at=at - replay.start, program=owning_program(item), turn=turn, place=place)


def _says_nothing(item: Json) -> bool:
    return is_assistant_message(item) and not any(alterations(Sent(Turn([]), 0, item), _bare(item), 0))


def _bare(message: Json) -> Json:
    return {key: message.get(key) for key in ("type", "id", "role", "status", "phase")}


def _is_unfinished_program(replay: Replay, item: Json) -> bool:
    return item.get("type") == "program" and ("program_output", item.get("call_id")) not in replay.ledger.items
