"""What the agent kept of one remembered response, and that response's items as they should go back."""

from collections import Counter
from collections.abc import Container

from ..wire.json_values import Json
from ..wire.kinds import is_assistant_message, is_item_reference, pending_call_id
from .history import History
from .identity import (
    Trait,
    has_only_empty_messages,
    is_same_call,
    looks_random,
    main_id,
    text_without_spacing,
    traits_of,
    traits_of_all,
)
from .runs import Step


class AgentCopy:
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
        """The agent's item for each position that it kept."""
        self._unrecognized_messages: list[Json] = []
        self._positions: dict[Trait, list[int]] = {}
        for version in step.record.versions:
            for position, original in enumerate(version):
                for trait in traits_of(original):
                    self._positions.setdefault(trait, []).append(position)

    def claim_items_by_id(self) -> None:
        """Claim the items that matching found, and those with one of the response's random ids, wherever they are."""
        indexes = set(self.step.indexes)
        for name, value in self._positions:
            elsewhere = self._history.indexes_by_id.get(value, []) if name == "id" else []
            if not indexes.issuperset(elsewhere) and looks_random(value):
                indexes.update(elsewhere)
        for index in sorted(indexes):
            self._claim_by_traits(index)

    def claim_nearby_items(self) -> None:
        """Claim the items that have no id to go by. These count only if they stand next to the response's calls."""
        if len(self._index_at) == len(self.step.record.items):
            return  # nothing is missing
        nearby: set[int] = set()
        for index in self.step.indexes or self.step.output_indexes.values():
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
                    self._claim_as(index, position)
                    return
            for position in positions:
                if item == self._history.items[self._index_at[position]]:
                    self._claim(index)  # an exact duplicate, which the endpoint would reject
                    return

    def _claim_by_type(self, index: int) -> None:
        """Match an item that has no known id or text to a missing item of the same type."""
        item = self._history.items[index]
        if main_id(item):
            return  # a call or a program of some other response
        for position, original in enumerate(self.step.record.items):
            if position in self._index_at:
                continue
            if is_assistant_message(original) and is_assistant_message(item) and text_without_spacing([item]):
                self._unrecognized_messages.append(item)
                self._claim(index)
                return
            are_both_empty = has_only_empty_messages([original]) and has_only_empty_messages([item])
            if are_both_empty or (not is_assistant_message(original) and original.get("type") == item.get("type")):
                self._claim_as(index, position)
                return

    def _claim_as(self, index: int, position: int) -> None:
        self._claim(index)
        self._index_at[position] = index

    def _claim(self, index: int) -> None:
        self._claimed.add(index)
        self.indexes.append(index)

    def originals(self) -> list[Json]:
        """Return the response's items, in the version that is closest to what the agent kept."""
        versions = self.step.record.versions
        if len(versions) == 1:
            return versions[0]
        kept = traits_of_all(self._history.items[index] for index in self.indexes)
        kept.update(("call", call_id) for call_id in self.step.output_indexes)
        return max(versions, key=lambda version: len(traits_of_all(version) & kept))

    def answers_call(self, call_id: str) -> bool:
        """Tell whether the history has an output for one of the response's calls, even if it edited that call."""
        if call_id in self.step.output_indexes:
            return True
        positions = self._positions.get(("call", call_id), [])
        return any(self._index_at.get(position) in self._history.answered_calls for position in positions)

    def restored_items(self, answered: Container[str | None], changes: Counter[str]) -> list[Json]:
        """Return the response's items as they should go back. `answered` holds the calls that will have an output."""
        originals = self.originals()
        edited_messages = self._edited_messages(originals)

        # We go backwards, since whether a missing item may go back depends on the items after it.
        slots: list[list[Json]] = []  # what goes back for each position
        for position in reversed(range(len(originals))):
            original = originals[position]
            if position in edited_messages:
                slots.append(edited_messages[position])
            elif position in self._index_at:
                slots.append([self._repaired(position, original, changes)])
            elif self._is_unanswered_call(original, answered):
                slots.append([])  # the agent may trim a direct call together with its output
            elif self._may_go_back(original, later_slots=slots):
                slots.append([original])
                changes[str(original.get("type"))] += 1
            else:
                slots.append([])
        return [item for slot in reversed(slots) for item in slot]

    def _is_unanswered_call(self, original: Json, answered: Container[str | None]) -> bool:
        call_id = pending_call_id(original)
        return call_id in self.step.record.calls and call_id not in answered

    def _edited_messages(self, originals: list[Json]) -> dict[int, list[Json]]:
        """If the agent edited the response's messages, return what goes back at the position of each message.

        Its own versions go back. Those that we could not recognize go together, in place of the first missing message.
        """
        positions = [position for position, item in enumerate(originals) if is_assistant_message(item)]
        if not positions or not self._messages_are_edited(originals, positions):
            return {}
        slots: dict[int, list[Json]] = {position: [] for position in positions}
        for position in self._index_at.keys() & slots.keys():
            slots[position] = [self._history.items[self._index_at[position]]]
        missing = [position for position in positions if position not in self._index_at]
        if missing:
            slots[missing[0]] = self._unrecognized_messages
        return slots

    def _messages_are_edited(self, originals: list[Json], positions: list[int]) -> bool:
        """Tell whether the agent's messages say something else than the response's. Joining them is no edit."""
        agent_messages = list(self._unrecognized_messages)
        any_differs = bool(agent_messages)
        for position in positions:
            if position in self._index_at:
                item = self._history.items[self._index_at[position]]
                message = originals[position] if is_item_reference(item) else item
                agent_messages.append(message)
                any_differs |= text_without_spacing([message]) != text_without_spacing([originals[position]])
        original_text = text_without_spacing(originals[position] for position in positions)
        return any_differs and text_without_spacing(agent_messages) != original_text

    def _repaired(self, position: int, original: Json, changes: Counter[str]) -> Json:
        """Return the original, unless the agent's item is identical, a valid reference, or a call that it changed."""
        item = self._history.items[self._index_at[position]]
        record = self.step.record
        for version in record.versions:
            if item == version[position]:
                return item
        if is_item_reference(item) and record.stored_by_endpoint:
            return item
        if pending_call_id(item) and not is_same_call(item, original):
            return item
        if "tools" in item and "tools" in original:
            original = original | {"tools": item["tools"]}  # our copy has had its credentials removed
        _count_differing_fields(item, original, changes)
        return original

    def _may_go_back(self, missing: Json, *, later_slots: list[list[Json]]) -> bool:
        """Tell whether to put back a missing item. `later_slots` is what goes back after it, the nearest last."""
        if missing.get("type") == "reasoning":
            # The endpoint accepts reasoning only if it can read it, and only with the very item that followed it.
            is_readable = bool(missing.get("encrypted_content")) or self.step.record.stored_by_endpoint
            next_items = later_slots[-1] if later_slots else []
            is_followed = bool(next_items) and next_items[0] not in self._unrecognized_messages
            return is_readable and is_followed
        if is_assistant_message(missing) and not self._unrecognized_messages:
            # If the agent removed the last message, it wants a new answer, so we leave the old one out.
            return any(later_slots)
        return True


def _count_differing_fields(item: Json, original: Json, changes: Counter[str]) -> None:
    for name in original | item:
        if item.get(name, ...) != original.get(name, ...):  # a null is not the same as no field
            changes[name] += 1
