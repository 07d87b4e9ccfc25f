"""One request's way through the repair, out and back. A transport does the sending."""

import logging
from collections import Counter, deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..contract import shapes
from ..wire.formats import RESPONSES
from ..wire.kinds import awaiting, is_reply, owner_of
from ..wire.values import Json
from .frames import decoded, encoded
from .memory import Memory, Recall, Remembered, keys_of
from .mend import ForgottenError, continued, doubtful_call, mend
from .opening import disguised, has_hosted_tool, opened

log = logging.getLogger("ptc_lab.repair")

MAX_ASKS = 4
"""How often one request is followed up, for a message that has not come."""
_RECENT, _RECENT_BYTES = 32, 2**21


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
        if recent and not {key for item in fresh for key in keys_of(item)[-1:]} <= recent.turn.marks().keys():
            recent = None
        return Passage(self, memory, scope, body, request, given, recent)

    def _before(self, given: list[Json], scope: str) -> _Recent | None:
        for each in reversed(self.recent.copy()):
            size = len(each.given)
            if each.scope == scope and size < len(given) and given[size - 1] == each.given[-1]:
                asked = {key for item in given[size:] if isinstance(item, dict) for key in keys_of(item)}
                if asked & each.turn.marks().keys() and given[:size] == each.given:
                    with suppress(ValueError):
                        self.recent.remove(each)
                    return each
        return None


class Passage:
    """Send `body`. Give the reply to `whole` or to a Relay, and for as long as `again` is true, send `body` anew."""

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
        self.hiding = not aware and has_hosted_tool(RESPONSES.tools(self._request))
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
        self.turn = Remembered([], [], {}, request.get("store") is not False, parent, answers, compaction)
        self._usage: Any = None
        self.asks = 0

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
            self.guard(item)
        shown = self.take(response)
        return content if shown is response else encoded(shown)

    def guard(self, item: Json) -> None:
        """After a doubtful call, a new program is taken for a restart. A piece of an older one lifts the doubt."""
        if self._doubt and item.get("type") == "program":
            raise ForgottenError(self._doubt)
        if owner_of(item):
            self._doubt = None

    def take(self, response: Json) -> Json:
        """Remember a response, and give it as the client is to see it. The same object, if that is as it came."""
        turn, output = self.turn, response["output"]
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
            and self.asks < MAX_ASKS
        )
        if self.again:
            self.asks += 1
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
        return self.view({**response, "output": turn.output, "usage": self._usage} if self.asks else response)

    def view(self, response: Json) -> Json:
        if not self.hiding:
            return response
        echo = {"tools": self._own_tools} if "tools" in response else {}
        return {
            **response,
            **echo,
            "output": [each for item in response.get("output") or () if (each := disguised(item))],
        }


def _listed(notes: Counter[str]) -> str:
    return ascii(", ".join(name if count == 1 else f"{name} ({count})" for name, count in notes.items()))[1:-1][:500]


def _added(one: Any, other: Any) -> Any:
    """The sum of two responses' usage."""
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _added(one.get(key), other.get(key)) for key in one | other}
    return one + other if isinstance(one, int | float) and isinstance(other, int | float) else other or one
