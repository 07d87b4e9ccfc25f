"""One request, with each of its items matched to the original that the API sent.

A client "replays" a conversation when it sends the API's items back in its next request. This module only gathers
facts about such a request. The rules decide what they mean.
"""

from collections import defaultdict
from collections.abc import Iterator

from ..wire.caching import cached_property
from ..wire.formats import format_of
from ..wire.json_values import Json
from ..wire.kinds import (
    CLIENT_OUTPUT_TYPES,
    ROOT_AGENT,
    agent_names,
    answered_call_id,
    ends_agents_turn,
    is_item_reference,
    owning_program_id,
    pending_call_id,
)
from ..wire.tools import flatten_namespaces
from .deferred_tools import TOOL_LOADING_TYPES, callable_tools, loaded_tools
from .ledger import Ledger, SentItem, SentResponse, client_item_key, compaction_key
from .matching import match_by_both_ids, match_by_position, match_repeated_items, match_reused_call_ids


class Replay:
    """A request's items and tools, matched with the ledger and indexed for the rules.

    A request can continue a conversation that the server stores, through `previous_response_id` or `conversation`.
    `items` then starts with stored items. The stand-in knows all of them, and passes them as `stored_history`.
    The checker does not, so it sees only the output of the previous response.

    Every index here is an index into `items`. "Call" means any item that the client must answer, and "output" the
    item that answers it, so MCP approvals and tool searches are included.
    """

    def __init__(self, request: Json, ledger: Ledger, stored_history: list[Json] | None = None) -> None:
        self.request = request
        self.ledger = ledger
        self.format = format_of(request)
        request_items = self.format.history(request)

        refers_to_stored_history = bool(request.get("previous_response_id") or request.get("conversation"))
        self.history_is_on_server = refers_to_stored_history and stored_history is None
        """Whether the start of the conversation is on the server, where we cannot see it."""
        self.has_full_history = not self.history_is_on_server
        """Whether `items` is the whole conversation. Only then is an absent item known to be lost."""
        self.previous_response: SentResponse | None = None
        """The response that the request continues, if the history is on the server and the ledger has it."""
        if self.history_is_on_server:
            self.previous_response = self._find_previous_response(request_items)

        stored_items = stored_history or []
        if self.previous_response:
            stored_items = self.previous_response.output
        self.stored_count = len(stored_items)
        """How many of `items` come from the server. The request's items start at this index."""
        self.items: list[Json] = stored_items + request_items
        """The conversation. An `item_reference` is replaced by the item that it names, if that is known."""

        self.originals: list[SentItem | None] = []
        """The original of each item, or None if the API is not known to have sent it."""
        self.indexes_by_type: defaultdict[str, list[int]] = defaultdict(list)
        self.call_indexes: dict[str, int] = {}
        """From each call's id to its index."""
        self.output_call_ids: dict[int, str] = {}
        """From each output's index to the id of the call that it answers."""
        self.reference_indexes: list[int] = []
        """Where the request has an `item_reference`."""
        self.last_client_item: str | None = None
        """What identifies the last item that the client wrote: see `client_item_key`."""
        self._match_items()

        self.replayed_responses: dict[SentResponse, int] = {}
        """From each response that the request replays or answers to the first index where it does so."""
        self.unmatched_indexes: list[int] = []
        """The indexes of the items that no known response sent, such as the user's messages. Outputs are left out."""
        self._find_replayed_responses()
        # A request may name a stored response, and also replay the responses that came after it.
        stored_responses = [self.previous_response] if self.previous_response else []
        self.parent = max([*stored_responses, *self.replayed_responses], key=_depth, default=None)
        """The response that the request continues, whether it is stored or replayed."""

        answered_ids = set(self.output_call_ids.values())
        self.unanswered_call_ids = [call_id for call_id in self.call_indexes if call_id not in answered_ids]
        self.compaction = self._last_compaction_key()
        """What identifies the last `compaction` item, or None. A client may drop all that comes before that item."""

        self.tools = self.format.tools(request)
        """The request's `tools`, as Responses tool definitions."""
        self.tool_loading_items = self._find_tool_loading_items()
        """The items that load tools, including those that the server stores from earlier requests."""
        self.callable_tools = callable_tools(self.tools, self.tool_loading_items)
        """The tools that can be called at the end of the request."""
        self.declared_tools = list(flatten_namespaces(self.tools + loaded_tools(self.tool_loading_items)))
        """Every tool, deferred or loaded, as a pair of its namespace (or None) and its definition."""

    # What the rules ask

    @property
    def shows_every_item(self) -> bool:
        """Whether an item that is absent was dropped, and is neither on the server nor compacted away."""
        return self.has_full_history and self.compaction is None

    @cached_property
    def agents(self) -> list[str]:
        """The name of each item's agent. It comes from the original, because the client may have dropped `agent`."""
        return agent_names([sent.item if sent else item for item, sent in zip(self.items, self.originals, strict=True)])

    def items_of_type(self, *item_types: str) -> Iterator[tuple[int, Json]]:
        """Yield the index and the item, for all items of the first type, then for those of the second, and so on."""
        for item_type in item_types:
            for index in self.indexes_by_type.get(item_type, ()):
                yield index, self.items[index]

    def request_index(self, index: int) -> int:
        """Convert an index into `items` to an index among the request's items. A stored item gets a negative one."""
        return index - self.stored_count

    def original(self, index: int) -> Json:
        """Return an item as the API sent it. If that is not known, return it as the request has it."""
        originals = self.originals[index]
        if originals is None:
            return self.items[index]
        return originals.item

    def response_of(self, index: int) -> SentResponse | None:
        """Return the response that sent an item, or None if no known response did."""
        originals = self.originals[index]
        if originals is None:
            return None
        return originals.response

    def last_final_message_index(self, agent: str = ROOT_AGENT) -> int | None:
        """Return the index of the last message that ends this agent's turn, or None if there is none."""
        for index in reversed(self.indexes_by_type.get("message", ())):
            if ends_agents_turn(self.items[index]) and self.agents[index] == agent:
                return index
        return None

    def waiting_programs(self) -> dict[str, int]:
        """Return the call id of each unfinished program of the current turn, with the index of its last item."""
        last_indexes: dict[str, int] = {}
        finished_subagents = set()
        for index in reversed(range(len(self.items))):
            item = self.items[index]
            if "caller" in item or "call_id" in item:
                program_id = owning_program_id(item)
                if program_id and self.agents[index] not in finished_subagents:
                    last_indexes.setdefault(program_id, index)
            elif ends_agents_turn(item):
                if self.agents[index] == ROOT_AGENT:
                    break
                finished_subagents.add(self.agents[index])

        for _, program_output in self.items_of_type("program_output"):
            last_indexes.pop(program_output.get("call_id") or "", None)
        return last_indexes

    # The steps of __init__

    def _find_previous_response(self, request_items: list[Json]) -> SentResponse | None:
        """Return the response that `previous_response_id` names, or else the latest one whose call is answered."""
        response_id = self.request.get("previous_response_id")
        if response_id in self.ledger.responses:
            return self.ledger.responses[response_id]

        replayed_call_ids = set(map(pending_call_id, request_items))
        answered_responses = []
        for item in request_items:
            call_id = answered_call_id(item)
            call = self.ledger.calls.get(call_id or "")
            if call and call_id not in replayed_call_ids:  # a call that the request holds itself is not a stored one
                answered_responses.append(call.response)
        return max(answered_responses, key=_depth, default=None)

    def _match_items(self) -> None:
        """Find each item's original, and fill the indexes. This is one pass, since it is the checker's hot path."""
        unidentified_indexes = []
        for index, item in enumerate(self.items):
            item_type = item.get("type")
            answered_id = answered_call_id(item) if item_type in CLIENT_OUTPUT_TYPES else None
            if answered_id:
                # Most outputs are the client's, and have no original. The API itself sends those of hosted tools.
                sent = self.ledger.items_by_call_id.get((item_type, answered_id))
                self.output_call_ids[index] = answered_id
                self.last_client_item = answered_id
            else:
                sent = self.ledger.find(item, self.last_client_item)
                if item_type in (None, "item_reference") and is_item_reference(item):
                    item = self._resolve_reference(index, sent)
                    item_type = item.get("type")

                call_id = pending_call_id(item)
                if call_id:
                    self.call_indexes.setdefault(call_id, index)
                elif sent is None:
                    client_item = client_item_key(item)
                    if client_item is not None:
                        self.last_client_item = client_item
                    elif not item.get("call_id"):
                        unidentified_indexes.append(index)

            self.originals.append(sent)
            self.indexes_by_type[item_type or _implied_type(item)].append(index)

        if self.ledger.earlier_with_same_call_id:
            match_reused_call_ids(self.originals, self.ledger)
        if self.ledger.has_repeated_call_ids:
            match_by_both_ids(self.items, self.originals, self.ledger)
        if self.ledger.repeated_items:
            match_repeated_items(self.items, self.originals, self.ledger)
        if unidentified_indexes:
            match_by_position(self.items, self.originals, unidentified_indexes)

    def _resolve_reference(self, index: int, sent: SentItem | None) -> Json:
        """Replace an `item_reference` with the item that it names, if that is known. Return the resulting item."""
        self.reference_indexes.append(index)
        if sent is None:
            self.has_full_history = False
        else:
            self.items[index] = sent.item
        return self.items[index]

    def _find_replayed_responses(self) -> None:
        for index, originals in enumerate(self.originals):
            if originals:
                self.replayed_responses.setdefault(originals.response, index)
            elif self.items[index].get("type") not in CLIENT_OUTPUT_TYPES:
                self.unmatched_indexes.append(index)

        # An output leads to a response even if the request has dropped the call.
        for index, call_id in self.output_call_ids.items():
            if call_id not in self.call_indexes and call_id in self.ledger.calls:
                self.replayed_responses.setdefault(self.ledger.calls[call_id].response, index)

    def _last_compaction_key(self) -> object:
        indexes = self.indexes_by_type.get("compaction")
        if not indexes:
            return None
        return compaction_key(self.items[indexes[-1]])

    def _find_tool_loading_items(self) -> list[Json]:
        indexes: list[int] = []
        for item_type in TOOL_LOADING_TYPES:
            indexes += self.indexes_by_type.get(item_type, ())

        items: list[Json] = []
        if self.previous_response:
            items += self.previous_response.tool_loading_items
        for index in sorted(indexes):
            items.append(self.items[index])
        return items


def _depth(response: SentResponse) -> int:
    return response.depth


def _implied_type(item: Json) -> str:
    """Return the type of an item without a `type` field. Only messages and references may leave it out."""
    if "role" in item:
        return "message"
    return "item_reference"
