"""Put back the items that a request lacks, and the order that it has lost. The client's own items keep theirs."""

from collections import defaultdict, deque
from collections.abc import Iterable

from ..contract import Replay, Turn
from ..contract.losses import Missing
from ..wire.kinds import answer_id, is_final, is_reply, owner_of, question_id, text_of
from ..wire.values import Json


def words(messages: Iterable[Json]) -> str:
    """What messages say, however a client split or joined them."""
    return "".join("".join(text_of(each.get("content")).split()) for each in messages)


class Restoration:
    def __init__(self, replay: Replay, given: list[Json], missing: list[Missing], old_answers: list[Json]) -> None:
        self._replay, self._given = replay, given
        self._lost: defaultdict[Turn, set[int]] = defaultdict(set)
        for loss in missing:
            if loss.turn and loss.place < len(loss.turn.output) and loss.turn.output[loss.place] is loss.item:
                self._lost[loss.turn].add(loss.place)
        self._kept: defaultdict[Turn, dict[int, Json]] = defaultdict(dict)
        self._used: set[int] = set()
        """The indexes of the items that go out with a response, and not in their own place."""
        for index, sent in enumerate(replay.sent):
            if sent:
                self._kept[sent.turn].setdefault(sent.place, given[index])
                self._used.add(index)
        self._answers = {answer_id(item): (-1, item) for item in old_answers}
        for answered, index in reversed(replay.answers):
            if answered in replay.ledger.questions and not replay.sent[index]:
                self._answers[answered] = index, given[index]
                self._used.add(index)
        self._texts: defaultdict[Turn, list[Json]] = defaultdict(list)
        self._claim_texts()
        users = [index for index, item in enumerate(given) if "role" in item and not is_reply(item)]
        self._last_prompt = max(users, default=-1)

    def _claim_texts(self) -> None:
        """An assistant's message with no id belongs to the response beside it, if that has lost one."""
        replay, opens = self._replay, {index: turn for turn, index in self._replay.drawn.items()}
        before: Turn | None = None
        for index, (item, sent) in enumerate(zip(replay.items, replay.sent, strict=True)):
            after = replay.sent[index + 1] if index + 1 < len(replay.items) else None
            if sent or not is_reply(item):
                before = sent.turn if sent else None
                continue
            near = [turn for turn in (opens.get(index), before, after.turn if after else None) if turn]
            before = next((turn for turn in near if any(is_reply(turn.output[at]) for at in self._lost[turn])), None)
            if before:
                self._texts[before].append(item)
            if before or (near and not words([item])):
                self._used.add(index)

    def items(self) -> list[Json]:
        starts = {index: turn for turn, index in self._replay.drawn.items()}
        turns = deque(
            sorted(
                {*self._replay.drawn, *(each for each, lost in self._lost.items() if lost)}, key=lambda turn: turn.depth
            )
        )
        items: list[Json] = []
        for index, item in enumerate(self._given):
            while index in starts and turns and turns[0].depth <= starts[index].depth:
                block = self._block(turns.popleft())
                asked = (self._answers.get(question_id(each) or "") for each in block.values())
                items += [*block.values(), *(each for _, each in sorted(filter(None, asked), key=lambda pair: pair[0]))]
            if index not in self._used:
                items.append(item)
        return items

    def _block(self, turn: Turn) -> dict[float, Json]:
        """A response's items as they go back, by their place in it."""
        output, lost = turn.output, self._lost[turn]
        block: dict[float, Json] = {place: self._asked(item, output[place]) for place, item in self._kept[turn].items()}
        block |= {place: output[place] for place in lost if self._goes_back(turn, output[place])}
        self._settle_messages(turn, block)
        for place in sorted(lost, reverse=True):  # reasoning goes back only with the very item that it led to
            if output[place].get("type") == "reasoning" and place + 1 not in block:
                block.pop(place, None)
        return dict(sorted(block.items()))

    def _asked(self, item: Json, original: Json) -> Json:
        """A call that goes back by reference, or under another type, would hide its id from the search for answers."""
        return original if question_id(original) and not question_id(item) else item

    def _goes_back(self, turn: Turn, item: Json) -> bool:
        if (question := question_id(item)) and not owner_of(item):  # a direct call may be trimmed with its answer
            return question in self._answers or question in map(answer_id, turn.output)
        if item.get("type") == "reasoning":
            return bool(item.get("encrypted_content")) or turn.stored
        # An answer that is taken off the end is one to be written again.
        return (
            not is_final(item)
            or self._replay.drawn.get(turn, -1) <= self._last_prompt
            or any(map(question_id, turn.output))
        )

    def _settle_messages(self, turn: Turn, block: dict[float, Json]) -> None:
        """The same words go back as the messages that they came in. Other words are an edit, which stays."""
        originals = {place: item for place, item in enumerate(turn.output) if is_reply(item)}
        kept = {
            place: item for place, item in sorted(self._kept[turn].items()) if place in originals and is_reply(item)
        }
        texts, lost = self._texts[turn], sorted(self._lost[turn] & originals.keys())
        if not lost or not (texts or any(words([item]) != words([originals[place]]) for place, item in kept.items())):
            return
        if words([*texts, *kept.values()]) == words(originals.values()):
            block.update(originals.items())
            return
        for place in lost:
            block.pop(place, None)
        block.update({lost[0] + number / (len(texts) + 1): item for number, item in enumerate(texts, 1)})
