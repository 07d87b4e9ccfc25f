"""Join the chunks of a Chat Completions stream into one completion.

Each chunk has a `delta`, which is a little more of the message. A call arrives as fragments in `delta.tool_calls`.
Endpoints differ in how they mark which call a fragment belongs to, and much of this module deals with that.

A text that is still growing is kept in a StringIO, so that the time taken is proportional to the stream's length.
"""

from collections.abc import Iterable
from io import StringIO
from typing import Any, NamedTuple

from .errors import StreamError
from .failures import unfinished_reason
from .json_values import Json, is_json, same_json
from .kinds import text_of
from .sdk_objects import without
from .stream import OnEvent, Progress, StreamReader

_COMPLETION_FIELDS = ("id", "created", "model", "usage")
"""The fields of a chunk that describe the whole completion."""
_REPEATED_FIELDS = ("role", "id", "type", "name", "format")
"""Endpoints may repeat these strings in every delta. Any other string arrives in parts, which must be joined."""
_MAX_LENGTH_RATIO = 16
"""How many times longer spacing and escapes can make one JSON text than another for the same value."""


class ChunkReader(StreamReader):
    """Reads the chunks of one completion. Only the first choice is read."""

    def __init__(self, on_event: OnEvent | None = None) -> None:
        super().__init__(on_event)
        self._completion_fields: Json = {}
        self._has_begun = False
        self._message: Json = {"role": "assistant", "content": None}
        self._calls = _ChunkedCalls()
        self._whole_message: Json | None = None
        """A choice's `message`, which some gateways send instead of deltas, or after them."""
        self._finish_reason: str | None = None
        self._unfinished_reason: str | None = None
        """A finish reason such as `length`. It is kept apart so that a later `stop` cannot hide it."""

    def _read(self, event: Json) -> Iterable[Progress]:
        for key in _COMPLETION_FIELDS:
            if event.get(key):
                self._completion_fields[key] = event[key]
        for choice in event.get("choices") or ():  # the chunk that reports usage has no choices
            if int(choice.get("index") or 0) == 0:
                yield from self._read_choice(choice)

    def _read_choice(self, choice: Json) -> Iterable[Progress]:
        self._has_begun = True
        if choice.get("finish_reason") and choice["finish_reason"] != "null":  # some gateways send null as text
            self._finish_reason = choice["finish_reason"]
        if self._unfinished_reason is None:
            self._unfinished_reason = unfinished_reason(choice)
        if choice.get("message"):
            self._whole_message = choice["message"]

        delta = choice.get("delta") or {}
        content = delta.get("content")
        if isinstance(content, list) and not all(isinstance(part, dict) for part in content):
            raise TypeError("a part of the content is not an object")
        _merge(self._message, without(delta, "tool_calls"))
        text = text_of(content) or delta.get("refusal")
        if text:
            yield Progress("text_delta", delta=text)
        for fragment in delta.get("tool_calls") or ():
            yield from self._read_call_fragment(_without_nulls(fragment))

    def _read_call_fragment(self, fragment: Json) -> Iterable[Progress]:
        call = self._calls.find_or_start(fragment, completion_id=self._completion_fields.get("id"))
        is_new_call = not call
        if "custom" in call or fragment.get("custom"):
            call_type = "custom"
            payload_field = "input"
        else:
            call_type = "function"
            payload_field = "arguments"

        # A call nests its name and its payload under its type.
        nested = call.setdefault(call_type, {payload_field: StringIO()})
        nested_delta = _without_nulls(fragment.get(call_type) or {})
        text = nested_delta.pop(payload_field, "")
        if call_type == "function" and _repeats_arguments(nested[payload_field], text):
            text = ""
        elif call_type == "function" and _is_placeholder(nested[payload_field]) and text.startswith("{"):
            nested[payload_field] = StringIO()
        nested[payload_field].write(text)
        _merge(nested, nested_delta)
        _merge(call, without(fragment, "index", "id", "function", "custom"))
        if "id" in fragment and not call.get("id"):
            call["id"] = fragment["id"]

        if is_new_call:
            yield Progress("call_started", call_id=call.get("id"), name=nested.get("name"))
        if text:
            yield Progress("arguments_delta", call_id=call.get("id"), name=nested.get("name"), delta=text)

    def _response(self) -> Json | None:
        calls = self._calls.joined()
        if not self._is_whole(calls):
            return None
        choice = {
            "index": 0,
            "message": self._joined_message(calls),
            "finish_reason": self._unfinished_reason or self._finish_reason,
        }
        return {**self._completion_fields, "object": "chat.completion", "choices": [choice]}

    def _is_whole(self, calls: list[Json]) -> bool:
        """Tell whether the stream reached its end. Some endpoints give no finish reason, and end with only [DONE]."""
        if self._finish_reason is not None:
            return True
        if not self._has_begun or not self._saw_done:
            return False
        # Without a finish reason, a call that has no arguments yet may have been cut off.
        return not any(call.get("function", {}).get("arguments") == "" for call in calls)

    def _joined_message(self, calls: list[Json]) -> Json:
        message: Json = _join_texts(self._message)
        if calls:
            message["tool_calls"] = calls
        elif self._whole_message and not message["content"]:
            return self._whole_message  # a gateway that cannot stream sent the whole completion as one chunk
        elif self._whole_message and self._whole_message.get("tool_calls"):
            message["tool_calls"] = self._whole_message["tool_calls"]  # it streamed the text, and sent the calls last
        return message


class _IndexedCall(NamedTuple):
    """A call, with the `index` that its fragments gave, and the `id` of the chunk in which it began."""

    call_index: int
    completion_id: object
    call: Json


class _ChunkedCalls:
    """The calls of one stream. It finds the call to which a fragment belongs.

    A fragment's `index` should be enough for that. But some endpoints leave it out, and some give every call the same
    index, so the fragment's id and name are used too.
    """

    def __init__(self) -> None:
        self._calls: list[_IndexedCall] = []
        self._by_index_and_id: dict[tuple[int, str], Json] = {}
        self._latest_by_index: dict[int, Json] = {}
        self._index_by_id: dict[str, int] = {}
        self._latest_index = 0

    def find_or_start(self, fragment: Json, *, completion_id: object) -> Json:
        """Return the call that a fragment continues, or a new empty dict if it starts a call. The caller fills it."""
        call_id = fragment.get("id", "")
        if "index" in fragment:
            index = int(fragment["index"])
        else:
            index = self._index_by_id.get(call_id, self._latest_index)

        call = self._by_index_and_id.get((index, call_id))
        if call is None:
            call = self._latest_by_index.get(index)
        if call is None or _starts_another_call(call, fragment):
            call = {}
            self._calls.append(_IndexedCall(index, completion_id, call))

        self._latest_index = index
        self._latest_by_index[index] = call
        if call_id:
            self._index_by_id[call_id] = index
            self._by_index_and_id[index, call_id] = call
        return call

    def joined(self) -> list[Json]:
        """Return the calls as plain JSON, in the order of their indexes."""
        in_order = sorted(self._calls, key=lambda entry: entry.call_index)
        joined = [entry._replace(call=_join_texts(entry.call)) for entry in in_order]
        _refuse_second_attempt(joined)
        return [entry.call for entry in joined]


def _refuse_second_attempt(calls: list[_IndexedCall]) -> None:
    """Raise StreamError if a gateway began a second completion in the same stream, and so gave a call twice.

    A changed completion id is not enough to show that, since some endpoints give every chunk a new one.
    """
    first_completion: dict[str, object] = {}
    for entry in calls:
        same_call = "".join(f"{entry.call_index} {_nested_fields(entry.call)}".split())  # the spacing may differ
        if first_completion.setdefault(same_call, entry.completion_id) != entry.completion_id:
            raise StreamError(f"tool_calls[{entry.call_index}] comes twice: the stream holds a second completion")


def _starts_another_call(call: Json, fragment: Json) -> bool:
    """Tell whether a fragment is the start of a new call, even though its index is that of `call`."""
    nested = _nested_fields(fragment)
    if _both_set_and_differ(call.get("id"), fragment.get("id")):
        # Some endpoints make up a new id for every fragment. So arguments with no name continue the call before.
        has_payload = nested.get("arguments") or nested.get("input")
        return bool(nested.get("name")) or not has_payload
    if _both_set_and_differ(_nested_fields(call).get("name"), nested.get("name")):
        return True
    arguments_so_far = _nested_fields(call).get("arguments")
    return bool(nested.get("name")) and _starts_other_arguments(arguments_so_far, nested.get("arguments"))


def _starts_other_arguments(arguments: StringIO | None, text: object) -> bool:
    """Tell whether the arguments are complete JSON already, and `text` starts a different object: a second call."""
    if arguments is None or not isinstance(text, str) or not text.startswith("{"):
        return False
    arguments.seek(max(arguments.tell() - 1, 0))
    if arguments.read() != "}":  # a quick test, so that long arguments are not parsed for each fragment
        return False
    so_far = arguments.getvalue()
    return not _is_placeholder(arguments) and is_json(so_far) and not same_json(so_far, text)


def _is_placeholder(arguments: StringIO) -> bool:
    """Tell whether the arguments so far are `{}`. Some endpoints send that before a call's real arguments."""
    return arguments.tell() == len("{}") and arguments.getvalue() == "{}"


def _nested_fields(call: Json) -> Json:
    return call.get("function") or call.get("custom") or {}


def _both_set_and_differ(first: object, second: object) -> bool:
    return bool(first and second) and first != second


def _repeats_arguments(arguments: StringIO, text: str) -> bool:
    """Tell whether a text is a copy of all the arguments so far, which some endpoints send at the end of a call.

    Nothing can follow a whole JSON object, so such a copy cannot be a further part of the arguments.
    """
    # Without the test of the length, arguments that hold many objects would be parsed again for each of them.
    if arguments.tell() > len(text) * _MAX_LENGTH_RATIO:
        return False
    if not text.lstrip().startswith("{"):
        return False
    return is_json(text) and same_json(arguments.getvalue(), text)


def _without_nulls(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _merge(target: Json, delta: Json) -> None:
    """Add a delta to what has arrived so far. Strings and lists grow, and objects merge. The delta is not changed."""
    for key, value in delta.items():
        current = target.get(key)
        if current is not None and not value:
            continue  # an empty value erases nothing
        if isinstance(value, dict):
            target[key] = current or {}
            _merge(target[key], value)
        elif isinstance(value, list):
            target[key] = _as_parts(current)
            target[key].extend(value)
        elif isinstance(value, str) and isinstance(current, list):
            _add_text_part(current, value)
        elif isinstance(value, str) and value and key not in _REPEATED_FIELDS:
            target[key] = current or StringIO()
            target[key].write(value)
        else:
            target[key] = value


def _as_parts(current: Any) -> Any:
    """Return a field's value as a list to which more can be added. Content that began as text becomes a text part."""
    if isinstance(current, StringIO):
        return [{"type": "text", "text": current}]
    return current or []


def _add_text_part(parts: list[Json], text: str) -> None:
    """Add text to content that began as a list of parts, as it does when a model streams its thinking first."""
    if not parts or not isinstance(parts[-1].get("text"), StringIO):
        parts.append({"type": "text", "text": StringIO()})
    parts[-1]["text"].write(text)


def _join_texts(value: Any) -> Any:
    """Return a deep copy of a value in which every StringIO has become a string."""
    if isinstance(value, StringIO):
        return value.getvalue()
    if isinstance(value, list):
        return [_join_texts(element) for element in value]
    if isinstance(value, dict):
        return {key: _join_texts(field) for key, field in value.items()}
    return value
