"""A record of the responses that the API has sent, indexed so that an item of a request leads to its original."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..wire.formats import RESPONSES, Format
from ..wire.json_values import Json
from ..wire.kinds import (
    answered_call_id,
    is_assistant_message,
    is_from_subagent,
    owning_program_id,
    pending_call_id,
    text_of,
)


@dataclass(eq=False, slots=True)
class SentResponse:
    """One response that the API sent, and its position in its conversation."""

    output: list[Json]
    """The response's items."""
    parent: "SentResponse | None" = None
    """The response that this one's request continued."""
    format: Format = RESPONSES
    stored: bool = True
    """Whether the server keeps the response, so that a later request can refer to it by id."""
    tools: list[Json] | None = None
    """The tools that could be called at the end of the response, or None if they are not known."""
    tool_loading_items: list[Json] = field(default_factory=list)
    """The items that loaded tools before this response."""
    done_items: dict[object, Json] | None = field(default_factory=dict)
    """For a stream, each item as its `output_item.done` event gave it, by the id that the item has in `output`.

    This is empty if the response was not streamed. It is None if it was streamed and the events were not kept.
    """
    compaction: object = None
    """The `compaction_key` of the last compaction item in this response's request, or None."""
    depth: int = 0
    """How many responses come before this one in its conversation."""
    root: "SentResponse | None" = None
    """The first response of the conversation, or None if this is the first."""

    def __post_init__(self) -> None:
        if self.parent:
            self.depth = self.parent.depth + 1
            self.root = self.parent.root or self.parent

    def precedes(self, other: "SentResponse") -> bool:
        """Tell whether this response comes before another one in the same conversation."""
        same_conversation = (self.root or self) is (other.root or other)
        return same_conversation and self.depth < other.depth

    @property
    def program_ids(self) -> set[str]:
        """The call id of each program that has an item in this response."""
        program_ids = set()
        for item in self.output:
            program_id = owning_program_id(item)
            if program_id:
                program_ids.add(program_id)
        return program_ids


class SentItem(NamedTuple):
    """An item as the API sent it, and where it was sent."""

    response: SentResponse
    output_index: int
    """The item's index in the response's output."""
    item: Json


def client_item_key(item: Json) -> str | None:
    """Return what identifies an item that the client wrote: a message's text, or the call id that an output answers.

    Return None for an item that the API made, such as its copy of the user's message for a subagent.
    """
    if item.get("role") in ("user", "system", "developer") and not is_from_subagent(item):
        return text_of(item.get("content"))
    return answered_call_id(item)


def compaction_key(item: Json) -> object:
    """Return what identifies a `compaction` item. The content comes first, because a client may strip the id."""
    return item.get("encrypted_content") or item.get("id")


def _is_sent_again(earlier: SentItem, later: SentItem) -> bool:
    """Tell whether two items with one call id are the same step of a program, on two branches of a conversation."""
    if earlier.response.root is not later.response.root:
        return False
    if later.item.get("type") == "program_output":
        return True
    return later.response.root is not None and earlier.item == later.item


class Ledger:
    """The responses that the API has sent so far, with their items.

    Ids can repeat, for example when one recording is replayed twice. The latest item with an id then wins.
    """

    def __init__(self) -> None:
        self.responses: dict[str, SentResponse] = {}
        """The responses, by id."""
        self.items_by_call_id: dict[tuple[str | None, str | None], SentItem] = {}
        """The items that have a `call_id`, by their type and that id."""
        self.calls: dict[str, SentItem] = {}
        """The items that the client must answer, by the id that its output must quote.

        These are tool calls, MCP approval requests and tool searches that the client runs.
        """
        self.earlier_with_same_call_id: dict[int, SentItem] = {}
        """From an item's `id()` to the previous item of its conversation with the same type and `call_id`.

        Some endpoints reuse call ids, for example `call_0` for the first call of every response.
        """
        self.repeated_items: dict[int, list[SentItem]] = {}
        """From the `id()` of an item that several responses hold to all its copies, oldest first.

        If a request is sent twice, as in a retry or a fork, a program ends twice or makes the same call twice.
        """
        self.has_repeated_call_ids = False
        """Whether any two items have the same type and `call_id`, even in different conversations."""
        self.has_gaps = False
        """Whether the API also sent items that are not recorded here. If so, an unknown item may still be genuine."""

        self._items_by_id: dict[str | None, SentItem] = {}
        # A message may come back without its id. It is then found by the client's item before it, and by its text.
        self._messages: dict[tuple[str | None, str], SentItem] = {}

    def add(self, response: SentResponse, response_id: str | None = None, last_client_item: str | None = None) -> None:
        """Record a response. `last_client_item` is the `client_item_key` of its request's last item."""
        if response_id:
            self.responses[response_id] = response

        for index, item in enumerate(response.output):
            sent = SentItem(response, index, item)
            self._index_by_call_id(sent)
            self._index_by_id(sent)

            call_id = pending_call_id(item)
            if call_id:
                self.calls[call_id] = sent
            elif is_assistant_message(item):
                text = text_of(item.get("content")).strip()
                if text:
                    self._messages[last_client_item, text] = sent

    def _index_by_call_id(self, sent: SentItem) -> None:
        call_id = sent.item.get("call_id")
        if not call_id:
            return
        key = (sent.item.get("type"), call_id)
        earlier = self.items_by_call_id.get(key)
        self.has_repeated_call_ids |= earlier is not None
        if earlier and earlier.response.root is not sent.response.root:
            earlier = self.find_by_both_ids(sent.item) or earlier  # another conversation has used the call id since
        if earlier and earlier.response.precedes(sent.response):
            self.earlier_with_same_call_id[id(sent.item)] = earlier
        elif earlier and _is_sent_again(earlier, sent):
            copies = self.repeated_items.pop(id(earlier.item), [earlier])
            copies.append(sent)
            self.repeated_items[id(sent.item)] = copies
        self.items_by_call_id[key] = sent

    def _index_by_id(self, sent: SentItem) -> None:
        item_id = sent.item.get("id")
        if item_id:
            self._items_by_id[item_id] = sent

        # Some gateways give an item one id in `output_item.done` and another in `response.completed`.
        if sent.response.done_items:
            streamed_id = sent.response.done_items.get(item_id, {}).get("id")
            if streamed_id:
                self._items_by_id[streamed_id] = sent

    def find(self, item: Json, last_client_item: str | None) -> SentItem | None:
        """Return the original of a request's item, or None if the API is not known to have sent it.

        `last_client_item` identifies the nearest item before it that the client wrote: see `client_item_key`.
        """
        # The call id comes first, because clients strip or rewrite it less often than the id.
        sent = self.items_by_call_id.get((item.get("type"), item.get("call_id")))
        if sent is None:
            sent = self._items_by_id.get(item.get("id"))
        if sent is None and is_assistant_message(item) and item.get("phase") != "commentary":
            text = text_of(item.get("content")).strip()
            sent = self._messages.get((last_client_item, text))
        return sent

    def find_by_both_ids(self, item: Json) -> SentItem | None:
        """Return the original that has an item's `id`, and also its `call_id` and type."""
        sent = self._items_by_id.get(item.get("id"))
        if sent and all(sent.item.get(name) == item.get(name) for name in ("type", "call_id")):
            return sent
        return None

    def find_program(self, program_id: str | None) -> SentItem | None:
        """Return the `program` item that has this call id, or None if the API is not known to have sent it."""
        return self.items_by_call_id.get(("program", program_id))

    def has_program_ended(self, program_id: str | None) -> bool:
        """Tell whether the API has sent the `program_output` of the program that has this call id."""
        return ("program_output", program_id) in self.items_by_call_id
