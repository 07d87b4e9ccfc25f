"""What the client kept of one remembered response, and that response's items as they should go back."""

from collections import Counter
from collections.abc import Container, Iterable

from ..wire.kinds import awaiting, is_assistant_message, is_reference, pending_call_id
from ..wire.values import Json
from .history import History
from .identity import Trait, is_same_call, looks_random, main_id, text_without_spacing, traits_of, traits_of_all
from .matching import Step


class ClientCopy:
    """The items of a history that stand for the items of one response.

    A "position" is a place in the response's output, and an "index" is a place in the history. `claimed` holds the
    indexes that any copy has claimed so far, so that no item stands for two.
    """

    def __init__(self, history: History, step: Step, claimed: set[int]) -> None:
        self.step = step
        self.indexes: list[int] = []
        """Every item that this copy has claimed, duplicates included."""
        self._history = history
        self._claimed = claimed
        self._index_at: dict[int, int] = {}
        """The client's item for each position that it kept."""
        self._unrecognized_messages: list[Json] = []
        self._positions: dict[Trait, list[int]] = {}
        for version in step.record.versions:
            for position, original in enumerate(version):
                for trait in traits_of(original):
                    self._positions.setdefault(trait, []).append(position)

    def claim_certain_items(self) -> None:
        """Claim the items that matching found, and those with one of the response's random ids, wherever they are."""
        indexes = set(self.step.indexes)
        for name, value in self._positions:
            if name == "id" and value in self._history.indexes_by_id and looks_random(value):
                indexes.update(self._history.indexes_by_id[value])
        for index in sorted(indexes):
            self._claim_by_traits(index)

    def claim_nearby_items(self) -> None:
        """Claim the items that have no id to go by. These count only if they stand next to the response's calls."""
        nearby: set[int] = set()
        for index in self.step.indexes or self.step.outputs.values():
            if index not in nearby:
                nearby.update(self._history.model_items_around(index))

        for index in sorted(nearby):
            self._claim_by_traits(index)
        for index in sorted(nearby - self._claimed):
            self._claim_by_type(index)

    def _claim_by_traits(self, index: int) -> None:
        if index in self._claimed:
            return
        item = self._history.items[index]
        for trait in traits_of(item):
            positions = self._positions.get(trait, [])
            for position in positions:
                if position not in self._index_at:
                    self._claim(index, position)
                    return
            for position in positions:
                if item == self._history.items[self._index_at[position]]:
                    self._claim(index, None)  # an exact duplicate, which the endpoint would refuse
                    return

    def _claim_by_type(self, index: int) -> None:
        """Take an item that has lost all its traits for one of the same type that is otherwise missing."""
        item = self._history.items[index]
        if main_id(item):
            return  # a call or a program of some other response
        for position, original in enumerate(self.step.record.output):
            if position in self._index_at:
                continue
            if is_assistant_message(original) and is_assistant_message(item) and text_without_spacing([item]):
                self._unrecognized_messages.append(item)
                self._claim(index, None)
                return
            if not is_assistant_message(original) and original.get("type") == item.get("type"):
                self._claim(index, position)
                return

    def _claim(self, index: int, position: int | None) -> None:
        self._claimed.add(index)
        self.indexes.append(index)
        if position is not None:
            self._index_at[position] = index

    def originals(self) -> list[Json]:
        """Return the response's items, in the version that is closest to what the client kept."""
        versions = self.step.record.versions
        if len(versions) == 1:
            return versions[0]
        kept = traits_of_all(self._history.items[index] for index in self.indexes)
        kept.update(("call", call_id) for call_id in self.step.outputs)
        return max(versions, key=lambda version: len(traits_of_all(version) & kept))

    def answers_call(self, call_id: str) -> bool:
        """Tell whether the history has an output for one of the response's calls, even if it edited that call."""
        if call_id in self.step.outputs:
            return True
        positions = self._positions.get(("call", call_id), [])
        return any(self._index_at.get(position) in self._history.answered_calls for position in positions)

    def restored_items(self, answered: Container[str], changes: Counter[str]) -> list[Json]:
        """Return the response's items as they should go back. `answered` holds the calls that will have an output."""
        originals = self.originals()
        unanswered = {pending_call_id(call) for call in awaiting(originals) if pending_call_id(call) not in answered}
        messages_are_edited = self._messages_are_edited(originals)
        edited_messages = self._unrecognized_messages if messages_are_edited else []

        slots: list[list[Json]] = []  # what goes back for each position
        for position, original in enumerate(originals):
            if is_assistant_message(original) and messages_are_edited:
                slots.append(self._kept_at(position) or edited_messages)
                if position not in self._index_at:
                    edited_messages = []
            elif position in self._index_at:
                slots.append([self._repaired(position, original, changes)])
            elif pending_call_id(original) in unanswered:
                slots.append([])  # the client may trim a direct call together with its output
            else:
                slots.append([original])
        self._leave_out_what_cannot_go_back(slots, originals)

        items: list[Json] = []
        for position, slot in enumerate(slots):
            items += slot
            if position not in self._index_at and slot == [originals[position]]:
                changes[str(originals[position].get("type"))] += 1
        return items

    def _kept_at(self, position: int) -> list[Json]:
        if position not in self._index_at:
            return []
        return [self._history.items[self._index_at[position]]]

    def _messages_are_edited(self, originals: list[Json]) -> bool:
        """Tell whether the client's messages say something else than the response's. Joining them is no edit."""
        sent: list[Json] = []
        kept = list(self._unrecognized_messages)
        differs = bool(kept)
        for position, original in enumerate(originals):
            if not is_assistant_message(original):
                continue
            sent.append(original)
            for item in self._kept_at(position):
                message = original if is_reference(item) else item
                kept.append(message)
                differs = differs or text_without_spacing([message]) != text_without_spacing([original])
        return differs and text_without_spacing(kept) != text_without_spacing(sent)

    def _repaired(self, position: int, original: Json, changes: Counter[str]) -> Json:
        """Return the client's item if it lost nothing or was edited on purpose, and otherwise the original."""
        item = self._history.items[self._index_at[position]]
        record = self.step.record
        if any(item == version[position] for version in record.versions):
            return item
        if is_reference(item) and record.stored:
            return item
        if pending_call_id(item) and not is_same_call(item, original):
            return item
        if "tools" in item and "tools" in original:
            original = original | {"tools": item["tools"]}  # our copy has had its credentials removed
        changes.update(_differing_fields(item, original))
        return original

    def _leave_out_what_cannot_go_back(self, slots: list[list[Json]], originals: list[Json]) -> None:
        """Empty the slots of the missing items that must stay missing."""
        for position in reversed(range(len(originals))):
            original = originals[position]
            if position in self._index_at or slots[position] != [original]:
                continue
            if original.get("type") == "reasoning":
                # The endpoint accepts reasoning only with the item that followed it, and only if it can read it.
                is_followed = position + 1 < len(slots) and _holds(slots[position + 1], originals[position + 1])
                is_readable = bool(original.get("encrypted_content")) or self.step.record.stored
                goes_back = is_followed and is_readable
            elif is_assistant_message(original):
                # A client that removes the last message of a response wants it written again.
                goes_back = bool(self._unrecognized_messages) or any(slots[position + 1 :])
            else:
                goes_back = True
            if not goes_back:
                slots[position] = []


def _holds(slot: list[Json], original: Json) -> bool:
    """Tell whether a slot holds this very item, and not a message that the client wrote in its place."""
    if is_assistant_message(original):
        return any(item.get("id") == original.get("id") for item in slot)
    return bool(slot)


def _differing_fields(item: Json, original: Json) -> Iterable[str]:
    for name in original | item:
        if name not in item or name not in original or item[name] != original[name]:
            yield name
