"""What the repair keeps of one response, and the keys under which a later request finds it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ..transcript.secrets import clean_body
from ..wire.json_values import Json
from ..wire.kinds import (
    answered_call_id,
    calling_program_id,
    is_item_reference,
    owning_program_id,
    pending_call_id,
    pending_items,
)
from ..wire.sdk_objects import without
from .encoding import digest
from .identity import Trait, digest_of_outputs, looks_random, main_id, same_name_and_arguments


@dataclass(eq=False)
class Record:
    """One remembered response. These fields are a stored format, so a change needs a migration.

    A program usually spans several responses. Their records form a chain, in which each names its parent.
    """

    id: str
    """A hash of the items, without their own `id`, and of what led to them. A retry with the same answer gets the same
    hash. All notes share one id."""
    items: list[Json]
    """The response's `output`. It is empty in a note."""
    prefix_hash: str
    """A hash of the instructions, messages and tool outputs that the agent had sent before this response."""
    streamed_items: list[Json] = field(default_factory=list)
    """The same items as a stream's `done` events gave them, if those differ. An agent may have kept either version."""
    response_ids: list[str] = field(default_factory=list)
    """There are several if the repair had to ask again. The last is the one to continue from."""
    stored_by_endpoint: bool = True
    """Whether the request had `store` on, so that the endpoint can resolve the items' ids."""
    parent_id: str | None = None
    """The record of the response at which the program was waiting."""
    tool_outputs: list[Json] = field(default_factory=list)
    """The agent's outputs for the parent's calls, which led to this response."""
    direct_calls: list[Json] = field(default_factory=list)
    """In a note, the ids and the tool's name of each call. With `previous_response_id` a request has only the
    output, and we need the name to find that tool's schema."""

    def __post_init__(self) -> None:
        awaited = self.direct_calls + pending_items(self.items_of_all_versions)
        self.calls = {pending_call_id(call): call for call in awaited}
        """The items that await the agent, of all versions, by call id. A note has only a few fields of each."""

    @property
    def versions(self) -> list[list[Json]]:
        """Each version of the items that the agent may have kept."""
        if self.streamed_items:
            return [self.items, self.streamed_items]
        return [self.items]

    @property
    def items_of_all_versions(self) -> list[Json]:
        return self.items + self.streamed_items

    def made_call(self, call: Json) -> bool:
        """Tell whether this response had a call with the same id, name and arguments.

        For a note, compare only the id and the name. A person who approves a direct call may edit its arguments.
        """
        original = self.calls.get(pending_call_id(call))
        if original is None:
            return False
        return original.get("name") == call.get("name") if self.is_note else same_name_and_arguments(call, original)

    def up_to_program_output(self) -> "Record":
        """Return a copy of an ending, without what the model did after the program had ended."""
        types = [item.get("type") for item in self.items]
        end = types.index("program_output") + 1 if "program_output" in types else 0
        return replace(self, items=self.items[:end], streamed_items=self.streamed_items[:end])

    @property
    def is_note(self) -> bool:
        return not self.items


@dataclass
class Response:
    """A whole response, as the endpoint gave it."""

    items: list[Json] = field(default_factory=list)
    streamed_items: list[Json] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    stored_by_endpoint: bool = True


def make_record(
    response: Response, *, prefix_hash: str, parent: Record | None = None, tool_outputs: Iterable[Json] = ()
) -> Record:
    """Make the record of a response. If it has no part of a program, make a note: only its calls' ids and names."""
    if not program_ids(response.items):
        calls: list[Json] = []
        for call in pending_items(response.items + response.streamed_items):
            calls.append({name: call[name] for name in ("type", "id", "call_id", "name", "namespace") if name in call})
        return Record(id="direct calls", items=[], prefix_hash=prefix_hash, direct_calls=calls)

    items = without_credentials(response.items)
    streamed_items = without_credentials(response.streamed_items)
    tool_outputs = without_credentials(tool_outputs)
    content = [without(item, "id") for item in items]
    origin = prefix_hash if parent is None else [parent.id, digest_of_outputs(tool_outputs)]
    return Record(
        id=digest(origin, content),
        items=items,
        prefix_hash=prefix_hash,
        streamed_items=streamed_items if streamed_items != items else [],
        response_ids=response.ids,
        stored_by_endpoint=response.stored_by_endpoint,
        parent_id=None if parent is None else parent.id,
        tool_outputs=tool_outputs,
    )


def without_credentials(items: Iterable[Json]) -> list[Json]:
    """Remove the credentials that an item can hold, such as those of an MCP server that a tool search loaded."""
    cleaned: list[Json] = clean_body({"output": list(items)})["output"]
    return cleaned


def program_ids(items: Iterable[Json]) -> set[str]:
    """Return the call_id of each program that has a part among the items."""
    return {program for item in items if (program := owning_program_id(item))}


def started_program_ids(items: Iterable[Json]) -> set[str]:
    return program_ids(item for item in items if item.get("type") == "program")


def ended_program_ids(items: Iterable[Json]) -> set[str]:
    return program_ids(item for item in items if item.get("type") == "program_output")


def waiting_program_ids(items: list[Json]) -> set[str]:
    return program_ids(items) - ended_program_ids(items)


def keys_of_response(response: Response, record: Record, parent: Record | None) -> list[str]:
    """List every key under which a response's record is stored."""
    keys = [response_key(response_id) for response_id in response.ids]
    for item in response.items + response.streamed_items:
        if identifier := main_id(item):
            keys.append(_item_key(identifier, item, record.prefix_hash))
            if item.get("id"):  # the agent may send an item_reference in its place
                keys.append(_item_key(item["id"], {}, record.prefix_hash))
        elif item.get("type") == "reasoning" and item.get("id") and parent is None and not record.calls:
            # A program that called no tool has no call to be found by, but its reasoning must not go back alone.
            keys.append(_item_key(item["id"], item, record.prefix_hash))

    if not record.is_note:
        keys.append(record_key(record.id))
    has_program_call = any(calling_program_id(item) for item in pending_items(response.items))
    if parent is not None and not has_program_call:
        # The agent may drop every id of the program's last response, so we also store it under its parent's id.
        keys.append(key_of_endings(parent))
    return list(dict.fromkeys(keys))


def key_of_item(item: Json, prefix_hash: str) -> str | None:
    """Return the key of the response that an item of a request came from. For a tool output, that of its call."""
    own_id = item.get("id")
    if call_id := main_id(item):
        if looks_random(call_id):
            return _base_key(call_id, item)
        if own_id and looks_random(own_id):
            return _base_key(own_id, {})  # it tells conversations apart, which a call_id such as `call_0` cannot
        return _item_key(call_id, item, prefix_hash)
    if call_id := answered_call_id(item):
        return _item_key(call_id, item, prefix_hash)
    if own_id is not None and (is_item_reference(item) or item.get("type") == "reasoning"):
        return _item_key(own_id, item, prefix_hash)
    return None


def response_key(response_id: str) -> str:
    return f"response:{response_id!a}"


def record_key(record_id: str) -> str:
    return f"record:{record_id}"


def key_of_final_message(first_record: Record, trait: Trait) -> str:
    """Return the key of a final message that the model gave after the run that `first_record` starts."""
    return f"final:{first_record.id}:{digest(*trait)}"


def key_of_endings(parent: Record) -> str:
    """Return the key of the endings that followed a response. Each retry and each fork may have added one."""
    return f"endings:{parent.id}"


def _item_key(identifier: str, item: Json, prefix_hash: str) -> str:
    """A random id names its conversation by itself. Any other id counts only together with the prefix hash."""
    key = _base_key(identifier, item)
    return key if looks_random(identifier) else f"{key}:{prefix_hash}"


def _base_key(identifier: str, item: Json) -> str:
    """Return an id's key without a prefix hash, which is enough for a random id."""
    # A program and its program_output share a call_id, but usually come in different responses.
    kind = "result" if item.get("type") == "program_output" else "item"
    return f"{kind}:{identifier!a}"
