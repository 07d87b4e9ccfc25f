"""What the repair keeps of one response, and the keys under which a later request finds it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..transcript.secrets import clean_body
from ..wire.kinds import answered_call_id, awaiting, calling_program, is_reference, owning_program, pending_call_id
from ..wire.sdk import without
from ..wire.values import Json
from .encoding import digest
from .identity import call_signature, digest_of_output, looks_random, main_id


@dataclass(eq=False)
class Record:
    """One remembered response. These fields are a stored format, so a change needs a migration.

    A program usually spans several responses. Their records form a chain, in which each names its parent.
    """

    id: str
    """A hash of the content. Two responses that differ in nothing but their items' ids have the same."""
    output: list[Json]
    """The response's items. Empty in a note that only says "these calls were direct calls"."""
    context: str
    """The context of the request that got this response. See `History.contexts`."""
    streamed_output: list[Json] = field(default_factory=list)
    """The same items as a stream's `done` events gave them, if those differ. A client may have kept either version."""
    response_ids: list[str] = field(default_factory=list)
    """There are several if the repair had to ask again. The last is the one to continue from."""
    stored: bool = True
    """Whether the endpoint stored the response too."""
    parent_id: str | None = None
    """The record of the response at which the program was waiting."""
    tool_outputs: list[Json] = field(default_factory=list)
    """The client's outputs for the parent's calls, which led to this response."""

    @property
    def versions(self) -> list[list[Json]]:
        """Each version of the items that the client may have kept."""
        if self.streamed_output:
            return [self.output, self.streamed_output]
        return [self.output]

    @property
    def is_direct_calls_note(self) -> bool:
        return not self.output


@dataclass
class Response:
    """A whole response, as the endpoint gave it."""

    output: list[Json] = field(default_factory=list)
    streamed_output: list[Json] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    stored: bool = True


def make_record(
    response: Response, *, context: str, parent: Record | None = None, tool_outputs: Iterable[Json] = ()
) -> Record:
    """Make the record of a response. Of one that has no part of a program, keep no content."""
    if not program_ids(response.output):
        return Record(id="direct calls", output=[], context=context)

    output = without_credentials(response.output)
    streamed_output = without_credentials(response.streamed_output)
    outputs = without_credentials(tool_outputs)
    content = [without(item, "id") for item in output]
    origin = context if parent is None else ending_key(parent, outputs)
    return Record(
        id=digest(origin, content),
        output=output,
        context=context,
        streamed_output=streamed_output if streamed_output != output else [],
        response_ids=response.ids,
        stored=response.stored,
        parent_id=None if parent is None else parent.id,
        tool_outputs=outputs,
    )


def without_credentials(items: Iterable[Json]) -> list[Json]:
    """Remove the credentials that an item can hold, such as those of an MCP server that a tool search loaded."""
    cleaned: list[Json] = clean_body({"output": list(items)})["output"]
    return cleaned


def program_ids(items: Iterable[Json]) -> set[str]:
    """Return the call_id of each program that has a part among the items."""
    return {program for item in items if (program := owning_program(item))}


def ended_program_ids(items: Iterable[Json]) -> set[str]:
    return program_ids(item for item in items if item.get("type") == "program_output")


def waiting_program_ids(items: list[Json]) -> set[str]:
    return program_ids(items) - ended_program_ids(items)


def keys_of_response(response: Response, record: Record, parent: Record | None) -> list[str]:
    """List every key under which a response's record is stored."""
    keys = [response_key(response_id) for response_id in response.ids]
    for item in response.output + response.streamed_output:
        if pending_call_id(item):
            keys.append(_call_key(item, record.context))
        if identifier := main_id(item):
            keys.append(_id_key(identifier, item.get("type") == "program_output", record.context))
            if item.get("id"):
                keys.append(_id_key(item["id"], False, record.context))  # for an item_reference

    if not record.is_direct_calls_note:
        keys.append(record_key(record.id))
    has_program_call = any(calling_program(item) for item in awaiting(response.output))
    if parent is not None and not has_program_call:
        keys.append(ending_key(parent, record.tool_outputs))
    return list(dict.fromkeys(keys))


def key_of_item(item: Json, context: str) -> str | None:
    """Return the key of the response that an item of a request came from. For a tool output, that of its call."""
    if pending_call_id(item):
        return _call_key(item, context)
    identifier = main_id(item) or answered_call_id(item)
    if identifier is None and is_reference(item):
        identifier = item.get("id")
    if identifier is None:
        return None
    return _id_key(identifier, item.get("type") == "program_output", context)


def response_key(response_id: str) -> str:
    return digest("response", response_id)


def record_key(record_id: str) -> str:
    return f"record:{record_id}"


def ending_key(parent: Record, tool_outputs: Iterable[Json]) -> str:
    """Return the key of the response that followed these outputs. Other outputs give another, so forks stay apart."""
    return digest("ending", parent.id, sorted(digest_of_output(item) for item in tool_outputs))


def _call_key(call: Json, context: str) -> str:
    # Some gateways build the id from the tool's name, which would make it look more random than it is.
    call_id = (pending_call_id(call) or "").replace(call.get("name") or "", "")
    return digest("call", call_signature(call), _context_if_needed(call_id, context))


def _id_key(identifier: str, is_program_output: bool, context: str) -> str:
    # A program and its program_output share a call_id, but usually come in different responses.
    return digest("id", identifier, is_program_output, _context_if_needed(identifier, context))


def _context_if_needed(identifier: str, context: str) -> str:
    """A random id names its conversation by itself. Any other id counts only together with its context."""
    return "" if looks_random(identifier) else context
