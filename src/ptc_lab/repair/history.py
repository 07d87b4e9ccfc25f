"""The history that a request carries, with the look-ups that the repair needs."""

from collections.abc import Iterable

from ..wire.caching import cached_property
from ..wire.json_values import Json
from ..wire.kinds import (
    answered_call_id,
    input_items,
    is_assistant_message,
    is_item_reference,
    may_end_turn,
    pending_call_id,
)
from .encoding import digest
from .identity import Trait, digest_of_output, is_unique, text_without_spacing, traits_of_all
from .records import started_program_ids, waiting_program_ids


class History:
    """A request's `input` as the agent sent it. Its items are never changed."""

    def __init__(self, request: Json) -> None:
        self.items: list[Json] = input_items(request.get("input") or [])
        self.previous_response_id: str | None = request.get("previous_response_id")
        self.conversation: object = request.get("conversation")
        self._instructions = request.get("instructions")
        self.call_of_output = pair_outputs_with_calls(self.items)
        self.answered_calls = set(self.call_of_output.values())
        self._originals: dict[str, Json] = {}

    def add_originals(self, items: Iterable[Json]) -> None:
        """Take note of remembered items, to which the history may refer by id. Do this before asking about turns."""
        for item in items:
            if item.get("id"):
                self._originals[item["id"]] = item

    def resolve(self, item: Json) -> Json:
        """Return the item that an `item_reference` stands for, if it is known. Return any other item as it is."""
        if is_item_reference(item):
            return self._originals.get(str(item.get("id")), item)
        return item

    @property
    def continues_on_server(self) -> bool:
        """Whether the endpoint holds the earlier items, so that the request carries only new ones."""
        return bool(self.previous_response_id or self.conversation)

    @cached_property
    def prefix_hashes(self) -> list[str]:
        """For each index, a hash of the instructions, and of the messages and tool outputs before it.

        The last entry covers the whole history. What the request continues on the server is in the hash too.

        Two conversations differ in this hash even where the endpoint gives them the same ids. Assistant text enters
        the hash only at the agent's next item, so that the items of one response share a hash.
        """
        prefix_hash = digest(self._instructions, self.previous_response_id, self.conversation)
        prefix_hashes = [prefix_hash]
        assistant_messages: list[Json] = []
        for item in self.items:
            if is_from_agent(item):
                said = text_without_spacing(assistant_messages) if assistant_messages else ""
                prefix_hash = digest(prefix_hash, said, item.get("role"), item.get("content"), item.get("output"))
                assistant_messages = []
            elif is_assistant_message(item):
                assistant_messages.append(item)
            prefix_hashes.append(prefix_hash)
        return prefix_hashes

    @cached_property
    def current_turn_start(self) -> int:
        """The index at which the current turn starts. What comes before it is finished.

        A turn is finished once the assistant has given its answer and the user has written again.
        """
        user_has_written = False
        for index in reversed(range(len(self.items))):
            item = self.items[index]
            if item.get("role") == "user":
                user_has_written = True
            elif user_has_written and may_end_turn(self.resolve(item)):
                return index + 1
        return 0

    @cached_property
    def programs(self) -> set[str]:
        """The call_id of each `program` item that the agent kept."""
        return started_program_ids(self.items)

    @cached_property
    def shows_waiting_program(self) -> bool:
        """Whether the current turn, as the agent sent it, has a part of a program and not its program_output."""
        return bool(waiting_program_ids(self.items[self.current_turn_start :]))

    @cached_property
    def unique_traits(self) -> set[Trait]:
        """The traits that name one response wherever in the history they stand, such as random ids."""
        return {trait for trait in traits_of_all(self.items) if is_unique(trait)}

    @cached_property
    def output_digests(self) -> set[str]:
        return {digest_of_output(item) for item in self.items if answered_call_id(item)}

    @cached_property
    def indexes_by_id(self) -> dict[str, list[int]]:
        indexes: dict[str, list[int]] = {}
        for index, item in enumerate(self.items):
            if item.get("id"):
                indexes.setdefault(item["id"], []).append(index)
        return indexes

    @cached_property
    def last_compaction(self) -> int | None:
        """The index of the last `compaction` item, if there is one."""
        for index in reversed(range(len(self.items))):
            if self.items[index].get("type") == "compaction":
                return index
        return None

    def has_user_message_after(self, index: int) -> bool:
        """Tell whether the user has written since the item at this index."""
        return any(item.get("role") == "user" for item in self.items[index + 1 :])

    def assistant_messages_of_turn(self, *, up_to: int) -> list[int]:
        """Return the indexes of the assistant's messages before an index, back to the user's last message."""
        indexes = []
        for index in reversed(range(up_to)):
            if self.items[index].get("role") == "user":
                break
            if is_assistant_message(self.items[index]):
                indexes.append(index)
        return indexes[::-1]

    def model_items_around(self, index: int) -> range:
        """Return the indexes of the unbroken row of the model's items that holds `index`, or ends just before it."""
        start = end = index
        while start > 0 and not is_from_agent(self.items[start - 1]):
            start -= 1
        while end < len(self.items) and not is_from_agent(self.items[end]):
            end += 1
        return range(start, end)

    def traits_around(self, index: int) -> set[Trait]:
        """Return the traits of the items in `model_items_around(index)`."""
        return traits_of_all(self.items[each] for each in self.model_items_around(index))

    def model_items_after(self, index: int) -> range:
        """Return the indexes of the first row of the model's items after `index`. The range may be empty."""
        for later in range(index + 1, len(self.items)):
            if not is_from_agent(self.items[later]):
                return self.model_items_around(later)
        return range(0)


def is_from_agent(item: Json) -> bool:
    """Tell whether the agent wrote an item: a tool output, or a message that is not the assistant's."""
    if "role" in item:
        return not is_assistant_message(item)
    return answered_call_id(item) is not None


def pair_outputs_with_calls(items: list[Json]) -> dict[int, int]:
    """Map the index of each tool output to that of its call. An output whose call is absent is left out.

    Ids may be reused, so an output belongs to the nearest call before it that has its id. With one id, for example:

        [call, output]               pair
        [output, call]               pair, since some agents save an output before its call
        [output, call, output]       only the last output pairs
        [reference, output, call]    nothing pairs, because the `item_reference` may stand for the output's call

    A call that was answered before a reference takes no output after it, since the reference may stand for a newer
    call with the same id.
    """
    pairs: dict[int, int] = {}
    latest_call: dict[str, int] = {}
    outputs_before_their_call: dict[str, int] = {}
    early_output_of: dict[int, int] = {}  # by the index of its call
    answered_since_reference: set[str] = set()
    has_seen_reference = False
    for index, item in enumerate(items):
        if call_id := pending_call_id(item):
            answered_since_reference.discard(call_id)
            latest_call[call_id] = index
            if call_id in outputs_before_their_call:
                early_output_of[index] = outputs_before_their_call.pop(call_id)
        elif call_id := answered_call_id(item):
            if call_id in latest_call:
                pairs[index] = latest_call[call_id]
                early_output_of.pop(latest_call[call_id], None)
                answered_since_reference.add(call_id)
            elif not has_seen_reference:
                outputs_before_their_call[call_id] = index
        elif is_item_reference(item):
            has_seen_reference = True
            while answered_since_reference:
                del latest_call[answered_since_reference.pop()]
    return pairs | {output_index: call_index for call_index, output_index in early_output_of.items()}
