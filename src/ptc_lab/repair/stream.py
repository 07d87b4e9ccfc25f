"""Passes a streamed response on to the agent as it arrives, with the same changes as a whole response gets."""

from collections.abc import Callable

from ..contract import validation
from ..wire import sse
from ..wire.errors import PTCError
from ..wire.json_values import Json
from ..wire.kinds import is_hosted_shell_call, owning_program_id, pending_call_id
from .enable_ptc import hide_program
from .encoding import decode, encode
from .errors import ERROR_CODE, error_type_of, report_refusal, status_of, unsafe_to_retry
from .session import RepairSession, tool_run_by_endpoint

_FINAL_EVENTS = ("response.completed", "response.incomplete")
_FAILURE_EVENTS = ("response.failed", "error")


class StreamRewriter:
    """Makes the agent's one stream from the endpoint's streams. There are several if the repair has to ask again.

    For each of the endpoint's streams:

    1. Give each chunk to `feed`, until `ready_to_finish` is true or the stream ends. Then call `finish`. Both return
       the bytes for the agent.
    2. Pass on any bytes after the final event unchanged, unless `discard_rest` is true.
    3. If `needs_follow_up` is true, send the session's `request_body`, call `start_next_stream`, and go to 1.

    Some agents run a tool as soon as its call has arrived. So a program's calls, which come at the very end of a
    response, are held back until that response has been checked and stored. With PTC on, we also hold back
    a direct call's `.done` events.

    If the repair refuses to go on, `on_refusal` is called with the reason.
    """

    def __init__(self, session: RepairSession, *, on_refusal: Callable[[PTCError], None]) -> None:
        self._session = session
        self._on_refusal = on_refusal
        self._first_response_id: object = None
        self._items_shown = 0
        self._events_shown = 0
        self.start_next_stream()

    def start_next_stream(self) -> None:
        """Get ready for one of the endpoint's streams."""
        self.needs_follow_up = False
        self._has_failed = False
        self._splitter = sse.FrameSplitter()
        self._items_seen: list[Json] = []
        """The item of each event so far, finished or not."""
        self._has_program_item = False
        self._has_call = False
        self._held_frames: list[bytes] | None = None
        """The frames that the agent must not get yet, or None while nothing is held back."""
        self._final_frames: list[bytes] = []
        """The endpoint's final event, and whatever came with it."""
        self._done_items: dict[int, Json] = {}
        self._agent_indexes: dict[int, int | None] = {}
        """The agent's `output_index` for each of the endpoint's, or None for an item that is hidden."""
        self._is_continuation = self._events_shown > 0
        self._must_renumber = self._is_continuation
        """Whether events and items need new numbers, since some were hidden or came in an earlier stream."""

    @property
    def ready_to_finish(self) -> bool:
        return self.discard_rest or bool(self._final_frames)

    @property
    def discard_rest(self) -> bool:
        """Whether the agent must get nothing more of the endpoint's current stream."""
        return self._has_failed or self.needs_follow_up

    def feed(self, chunk: bytes) -> bytes:
        """Take a chunk of the stream. This does not use the store."""
        return b"".join(self._feed_frame(frame) for frame in self._splitter.split(chunk))

    def finish(self) -> bytes:
        """Store the response, which blocks, and then release what was held back."""
        last_bytes = self._feed_frame(bytes(self._splitter.unfinished))  # the last event may lack its blank line
        if self.discard_rest:
            return last_bytes
        if not self._final_frames:
            return self._end_without_final_event(last_bytes)

        final_frame, *later_frames = self._final_frames
        try:
            final_frame = self._receive_final_event(final_frame)
        except PTCError as error:
            return self._refuse(error)
        if self.needs_follow_up:
            return b""
        return b"".join([*(self._held_frames or []), final_frame, *later_frames])

    def _end_without_final_event(self, last_bytes: bytes) -> bytes:
        """Return the end of a stream that stopped early."""
        holds_only_direct_calls = bool(self._held_frames) and not self._must_check_calls
        if holds_only_direct_calls and not self._is_continuation:
            return self._release_direct_calls()
        if refusal := self.refuse_unsafe_retry("its stream ended early"):
            return refusal
        if self._held_frames:
            failure = "the endpoint's stream ended early, so its calls were withheld"
            return self.fail(f"PTC Lab repair: {failure}. Send this request again.")
        return last_bytes

    def _release_direct_calls(self) -> bytes:
        """Store the direct calls that have come, and pass them on, because no program is involved."""
        try:
            self._session.receive({"status": "incomplete", "output": self._items_seen})
        except PTCError as error:
            return self._refuse(error)
        return b"".join(self._held_frames or [])

    def fail(self, message: str, *, code: str = ERROR_CODE, error_type: str = "server_error") -> bytes:
        """Return an error event, which ends the agent's stream."""
        self._has_failed = True
        error = {"code": code, "message": message, "param": None}
        # Some agents look for the fields at the top, and others under "error".
        nested_error = error | {"type": error_type}
        return _encode_event({"type": "error", **error, "error": nested_error, "sequence_number": self._events_shown})

    def refuse_unsafe_retry(self, cause: str) -> bytes | None:
        """Call this when the current request has failed. If the agent must not retry, return an error event."""
        refusal = self._session.unsafe_retry_error(cause)
        # The held frames will be dropped, so the agent may never learn that the endpoint has started or run a tool.
        tool = tool_run_by_endpoint(self._items_seen)
        if refusal is None and tool and self._held_frames:
            refusal = unsafe_to_retry(f"the response failed ({cause}), so its calls were withheld", tool)
        return None if refusal is None else self._refuse(refusal)

    def _refuse(self, error: PTCError) -> bytes:
        self._on_refusal(error)
        return self.fail(report_refusal(error), error_type=error_type_of(status_of(error)))

    def _feed_frame(self, frame: bytes) -> bytes:
        """Take one frame, and return what the agent gets for it now."""
        if self.discard_rest:
            return b""
        event = _decode_event(frame)
        if self._final_frames or event.get("type") in _FINAL_EVENTS:
            self._final_frames.append(frame)
            return b""
        if _is_failure(event):
            if refusal := self.refuse_unsafe_retry("an error in its stream"):
                return refusal
            if self._held_frames:
                event = _without_calls(event)
                frame = _encode_event(event)
            self._held_frames = None
            self._has_call = False
            has_output = bool(self._items_seen or _output_of(event))  # then a tool may have run
            if not has_output and self._session.fall_back():
                self.needs_follow_up = True
                self._first_response_id = None  # nothing can continue from a response that failed
                return b""

        if event:
            frame = self._frame_for(self._rewrite(event), original=event, frame=frame)
        if self._held_frames is None:
            return frame
        self._held_frames.append(frame)
        return b""

    def _frame_for(self, shown: Json | None, *, original: Json, frame: bytes) -> bytes:
        """Return the bytes for an event as the agent should see it. `frame` holds the `original` event."""
        if shown is None:
            self._must_renumber = True
            return b""
        if self._must_renumber and "sequence_number" in shown:
            shown = shown | {"sequence_number": self._events_shown}
        self._events_shown += 1
        return frame if shown == original else _encode_event(shown)

    def _rewrite(self, event: Json) -> Json | None:
        """Return an event as the agent should see it, or None if it should not."""
        if isinstance(event.get("response"), dict):
            self._first_response_id = self._first_response_id or event["response"].get("id")
            if self._is_continuation and event.get("type") not in _FAILURE_EVENTS:
                return None  # the agent's stream has been opened already
            return event | {"response": self._session.response_for_agent(event["response"])}
        item = _well_formed_item(event)
        self._start_holding_if_needed(event, item)
        if item is not None:
            return self._rewrite_item_event(event, item)
        return self._renumbered(event)

    def _rewrite_item_event(self, event: Json, item: Json) -> Json | None:
        is_done = event.get("type") == "response.output_item.done"
        shown = hide_program(item, is_finished=is_done) if self._session.hides_programs else item
        index = event.get("output_index")  # some gateways leave it out
        self._items_seen.append(item)
        if is_done:
            self._done_items[index if isinstance(index, int) else len(self._done_items)] = item
        if isinstance(index, int) and index not in self._agent_indexes:
            self._agent_indexes[index] = None if shown is None else self._next_agent_index(index)
        return None if shown is None else self._renumbered(event | {"item": shown})

    def _renumbered(self, event: Json) -> Json | None:
        """Return an event with the agent's `output_index`, or None if it is about a hidden item."""
        index = event.get("output_index")
        if not isinstance(index, int):
            return event
        agent_index = self._agent_indexes.get(index, index)
        return None if agent_index is None else event | {"output_index": agent_index}

    def _start_holding_if_needed(self, event: Json, item: Json | None) -> None:
        """Start to hold frames back at the first call. For an ordinary direct call, let its arguments stream first."""
        if item is not None:
            self._has_program_item |= owning_program_id(item) is not None
            self._has_call |= pending_call_id(item) is not None and not is_hosted_shell_call(item)
        if self._held_frames is not None or not self._has_call:
            return
        completes_call = str(event.get("type")).endswith(".done")
        if self._must_check_calls or (completes_call and self._session.must_store_direct_calls):
            self._held_frames = []

    @property
    def _must_check_calls(self) -> bool:
        """Whether the response has program items, or a program is waiting. Its calls may then have to be refused."""
        return self._has_program_item or self._session.may_refuse_direct_calls

    def _next_agent_index(self, index: int) -> int:
        """Number the items without gaps, once any was hidden or came in an earlier stream."""
        agent_index = self._items_shown if self._must_renumber else index
        self._items_shown += 1
        return agent_index

    def _receive_final_event(self, frame: bytes) -> bytes:
        """Give the whole response to the session, and return the agent's final frame."""
        event = _decode_event(frame)
        response = event.get("response")
        if not isinstance(response, dict) or validation.response_problem(
            response | {"output": response.get("output") or []}
        ):
            response = {}  # then the `done` events are all that we have

        # Some gateways leave items out of the final event, and others send no `done` event for some.
        done_items = [self._done_items[index] for index in sorted(self._done_items)]
        listed_items = response.get("output") or []
        output = done_items if len(done_items) > len(listed_items) else listed_items
        streamed_items = done_items if len(done_items) == len(output) else None
        shown = self._session.receive(response | {"output": output}, streamed_items)
        if shown is None:
            self.needs_follow_up = True
            return b""

        is_unchanged = not self._must_renumber and shown["output"] == output
        if is_unchanged and not response:
            return frame
        if is_unchanged:
            # Keep the final event's `output`, even if it omits items.
            shown = self._session.response_for_agent(response)
        if self._session.follow_ups and self._first_response_id:
            shown = shown | {"id": self._first_response_id}  # a stream keeps the id that it began with
        return self._frame_for(event | {"response": shown}, original=event, frame=frame)


def _decode_event(frame: bytes) -> Json:
    """Return the JSON object in a frame. It is empty for a frame that holds none, such as a comment or `[DONE]`."""
    event = sse.parse_frame(frame)
    if event is None:
        return {}
    value = decode(event.data)
    return value if isinstance(value, dict) else {}


def _is_failure(event: Json) -> bool:
    """Tell whether an event ends its stream with an error. Some gateways give such an event no `type`."""
    return event.get("type") in _FAILURE_EVENTS or ("type" not in event and bool(event.get("error")))


def _without_calls(failure: Json) -> Json:
    """Remove the calls from a failed response's `output`, since their own events were withheld."""
    if not (output := _output_of(failure)):
        return failure
    other_items = [item for item in output if not pending_call_id(item)]
    return failure | {"response": failure["response"] | {"output": other_items}}


def _output_of(event: Json) -> list[Json]:
    """Return the items of an event's response, or an empty list if it has no well-formed response."""
    response = event.get("response")
    if not isinstance(response, dict) or validation.response_problem(response):
        return []
    output: list[Json] = response.get("output", [])
    return output


def _well_formed_item(event: Json) -> Json | None:
    item = event.get("item")
    if not item or not isinstance(item, dict) or validation.response_problem({"output": [item]}):
        return None
    return item


def _encode_event(event: Json) -> bytes:
    return sse.make_frame(encode(event), name=str(event.get("type")))
