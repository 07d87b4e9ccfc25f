"""One request's way through the repair, out and back, plain or streamed. A transport does the sending."""

import logging
from collections import Counter, deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..contract import shapes
from ..wire.formats import RESPONSES
from ..wire.kinds import awaiting, is_reply, owner_of
from ..wire.sdk import error_message
from ..wire.values import Json
from .frames import Frames, decoded, encoded, event_in, framed
from .memory import Memory, Recall, Remembered, keys_of
from .mend import ForgottenError, continued, doubtful_call, mend
from .opening import disguised, has_hosted_tool, opened

log = logging.getLogger("ptc_lab.repair")

MAX_ASKS = 4
"""How often one request is followed up, for a message that has not come."""
_RECENT, _RECENT_BYTES = 32, 2**21
_ENDS = ("response.completed", "response.incomplete")


@dataclass(frozen=True, eq=False)
class _Recent:
    """A request that is mended already, so that of the next in its conversation only the end needs a look."""

    scope: str
    given: list[Json]
    mended: list[Json]
    changed: bool
    turn: Remembered


class Repair:
    """What all of a client's requests share."""

    def __init__(self, programmatic: Collection[str] = ()) -> None:
        if isinstance(programmatic, str) or not all(isinstance(each, str) for each in programmatic):
            raise ValueError(f"programmatic: expected a list of tools' names, not {programmatic!r}")
        self.programmatic = frozenset(programmatic)
        self.unmentioned = set(programmatic)
        self.recent: deque[_Recent] = deque(maxlen=_RECENT)

    def begin(self, body: bytes, memory: Memory, scope: str) -> "Passage | None":
        """None for a body that is not a request to mend. The endpoint will say what is wrong with it."""
        request = decoded(body)
        if (
            not isinstance(request, dict)
            or "messages" in request
            or not isinstance(request.get("input") or "", str | list)
        ):
            return None
        given = RESPONSES.history(request)
        recent = self._before(given, scope)
        fresh = given[len(recent.given) :] if recent else given
        if shapes.request_fault({**request, "input": fresh}):
            return None
        if recent and not {key for item in fresh for key in keys_of(item)[-1:]} <= recent.turn.keys().keys():
            recent = None
        return Passage(self, memory, scope, body, request, given, recent)

    def _before(self, given: list[Json], scope: str) -> _Recent | None:
        for each in reversed(self.recent.copy()):
            size = len(each.given)
            if each.scope == scope and size < len(given) and given[size - 1] == each.given[-1]:
                asked = {key for item in given[size:] if isinstance(item, dict) for key in keys_of(item)}
                if asked & each.turn.keys().keys() and given[:size] == each.given:
                    with suppress(ValueError):
                        self.recent.remove(each)
                    return each
        return None


class Passage:
    """Send `body`. Give the reply to `whole` or to `streamed`, and for as long as `again` is true, send `body` anew."""

    def __init__(
        self,
        repair: Repair,
        memory: Memory,
        scope: str,
        body: bytes,
        request: Json,
        given: list[Json],
        recent: _Recent | None,
    ) -> None:
        self._repair, self._memory, self._scope, self._given = repair, memory, scope, given
        self._own_tools, self._small = RESPONSES.tools(request), len(body) <= _RECENT_BYTES
        aware, self._request = has_hosted_tool(self._own_tools), request
        self._open_tools()
        self._hiding = not aware and has_hosted_tool(RESPONSES.tools(self._request))
        if recent:
            mended = mend(self._request, given[len(recent.given) :], [recent.turn], {})
        else:
            recall = Recall(memory, request, given)
            if recall.previous and recall.previous.ids[-1] != request["previous_response_id"]:
                self._request = {**self._request, "previous_response_id": recall.previous.ids[-1]}
            mended = mend(self._request, given, recall.turns, recall.opens)
        self._doubt = None if recent else doubtful_call(mended.replay, aware=aware)
        self._items = recent.mended + mended.items if recent else mended.items
        self._changed = bool(mended.notes or (recent and recent.changed))
        if self._changed:
            self._request = {**self._request, "input": self._items}
        if mended.notes:
            log.info("mended a request: %s", _listed(mended.notes))
        self.body = body if self._request is request else encoded(self._request)
        self.again = False

        parent, answers = continued(mended)
        compaction = mended.replay.compaction or (recent.turn.compaction if recent else None)
        self._turn = Remembered([], [], {}, request.get("store") is not False, parent, answers, compaction)
        self._usage: Any = None
        self._asks = 0
        self._frames = Frames()
        self._done: dict[int, Json] = {}
        self._places: dict[int, int | None] = {}
        """From an item's place in the stream that is arriving to its place for the client."""
        self._shown = self._sequence = 0
        self.over = False
        """Whether the rest of the stream that is arriving is of no use."""

    def _open_tools(self) -> None:
        repair = self._repair
        if repair.programmatic and self._own_tools:
            tools, found = opened(self._own_tools, repair.programmatic)
            if tools != self._own_tools:
                self._request = {**self._request, "tools": tools}
            absent, repair.unmentioned = repair.unmentioned - found, set()
            if absent:
                log.warning("programmatic names %s, but the request has no such tool", ", ".join(sorted(absent)))

    def is_stream(self, content_type: str) -> bool:
        """Gateways mislabel streams, and some answer a request for one with plain JSON."""
        return "event-stream" in content_type or (bool(self._request.get("stream")) and "json" not in content_type)

    def whole(self, content: bytes) -> bytes:
        """What the client gets of a 200 that is not a stream, unless `again` is then true."""
        response, self.again = decoded(content), False
        if not isinstance(response, dict) or shapes.response_fault(response) or "choices" in response:
            return content
        for item in response["output"]:
            self._guard(item)
        shown = self._take(response)
        return content if shown is response else encoded(shown)

    def _guard(self, item: Json) -> None:
        """After a doubtful call, a new program is taken for a restart. A piece of an older one lifts the doubt."""
        if self._doubt and item.get("type") == "program":
            raise ForgottenError(self._doubt)
        if owner_of(item):
            self._doubt = None

    def _take(self, response: Json) -> Json:
        turn, output = self._turn, response["output"]
        turn.output = turn.output + output
        turn.ids += [response["id"]] if response.get("id") else []
        self._usage = _added(self._usage, response.get("usage"))
        silent = not output or (
            output[-1].get("type") == "program_output" and not awaiting(output) and not any(map(is_reply, output))
        )
        self.again = (
            silent
            and response.get("status") in ("completed", None)
            and not response.get("error")
            and self._asks < MAX_ASKS
        )
        if self.again:
            self._asks += 1
            log.info("asked again, for the response had neither a call nor a message")
            self.body = encoded(
                {**self._request, "input": [] if self._request.get("conversation") else self._items + turn.output}
            )
            return response
        self._memory.keep(turn)
        if (
            self._small
            and self._given
            and awaiting(turn.output)
            and not self._request.keys() & {"previous_response_id", "conversation"}
        ):
            self._repair.recent.append(_Recent(self._scope, self._given, self._items, self._changed, turn))
        return self._view({**response, "output": turn.output, "usage": self._usage} if self._asks else response)

    def _view(self, response: Json) -> Json:
        if not self._hiding:
            return response
        echo = {"tools": self._own_tools} if "tools" in response else {}
        return {
            **response,
            **echo,
            "output": [each for item in response.get("output") or () if (each := disguised(item))],
        }

    def streamed(self, chunk: bytes) -> bytes:
        """What the client gets now of a stream's next bytes. Give it b"" at the stream's end."""
        frames = self._frames.cut(chunk) if chunk else [bytes(self._frames.rest)]
        return b"".join(self._frame(each) for each in frames if not self.over)

    def restart_stream(self) -> None:
        self.again, self.over, self._frames, self._done, self._places = False, False, Frames(), {}, {}

    def failure(self, error: object) -> bytes:
        """The event that ends a stream which cannot go on."""
        self.again, self.over = False, True
        fields = {"code": "ptc_lab_repair", "message": error_message(error) or str(error), "param": None}
        return framed({"type": "error", **fields, "error": fields, "sequence_number": self._sequence})

    def _frame(self, frame: bytes) -> bytes:
        event = event_in(frame)
        try:
            shown = self._event(event)
        except ForgottenError as error:
            log.warning("%s", error)
            return self.failure(error)
        if shown is None:
            return b""
        self._sequence += bool(event)
        if not event or not (self._hiding or self._asks or shown is not event):
            return frame
        return framed({**shown, "sequence_number": self._sequence - 1} if "sequence_number" in shown else shown)

    def _event(self, event: Json) -> Json | None:
        kind, item, at = event.get("type"), event.get("item"), event.get("output_index")
        if isinstance(response := event.get("response"), dict):
            if kind in _ENDS:
                # Some gateways leave `output` out of the last event.
                whole = (
                    response
                    if response.get("output")
                    else {**response, "output": [each for _, each in sorted(self._done.items())]}
                )
                if shapes.response_fault(whole):
                    return event
                shown = self._take(whole)
                self.over = self.again
                if self._asks and self._turn.ids:  # a stream keeps the id that it began with
                    shown = {**shown, "id": self._turn.ids[0]}
                return None if self.again else event if shown is whole else {**event, "response": shown}
            if self._asks and kind != "response.failed":
                return None
            return {**event, "response": self._view(response)} if self._hiding else event
        if not isinstance(at, int):
            return event
        if isinstance(item, dict):
            self._guard(item)
            if finished := kind == "response.output_item.done":
                self._done[at] = item
                self._turn.done[str(item.get("id"))] = {
                    key: item[key] for key in ("fingerprint", "encrypted_content") if key in item
                }
            item = disguised(item, finished=finished) if self._hiding else item
            if at not in self._places:
                self._places[at] = None if item is None else self._shown
                self._shown += item is not None
        if not (self._hiding or self._asks):
            return event
        if (place := self._places.get(at, at)) is None:
            return None
        return {**event, "output_index": place, **({"item": item} if "item" in event else {})}


def _listed(notes: Counter[str]) -> str:
    return ascii(", ".join(name if count == 1 else f"{name} ({count})" for name, count in notes.items()))[1:-1][:500]


def _added(one: Any, other: Any) -> Any:
    """The sum of two responses' usage."""
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _added(one.get(key), other.get(key)) for key in one | other}
    return one + other if isinstance(one, int | float) and isinstance(other, int | float) else other or one
