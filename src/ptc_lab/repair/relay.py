"""A passage's way back as a stream. Each event goes on as it arrives, and several streams may be joined into one."""

from ..contract import shapes
from ..wire.sdk import error_message
from ..wire.values import Json
from .frames import Frames, event_in, framed
from .mend import ForgottenError
from .opening import disguised
from .passage import Passage, log

_ENDS = ("response.completed", "response.incomplete")


class Relay:
    def __init__(self, passage: Passage) -> None:
        self._passage = passage
        self._shown = self._sequence = 0
        self.begin()

    def begin(self) -> None:
        """Before each stream that arrives."""
        self.over = False
        """Whether the rest of that stream is of no use."""
        self._passage.again, self._frames = False, Frames()
        self._done: dict[int, Json] = {}
        self._places: dict[int, int | None] = {}
        """From an item's place in that stream to its place for the client."""

    @property
    def _rewriting(self) -> bool:
        return self._passage.hiding or bool(self._passage.asks)

    def feed(self, chunk: bytes) -> bytes:
        """What the client gets now."""
        return b"".join(self._frame(each) for each in self._frames.cut(chunk) if not self.over)

    def end(self) -> bytes:
        """A last event may lack its blank line."""
        return b"" if self.over else self._frame(bytes(self._frames.rest))

    def failure(self, error: object) -> bytes:
        """The event that ends a stream which cannot go on."""
        self._passage.again, self.over = False, True
        fields = {"code": "ptc_lab_repair", "message": error_message(error) or str(error), "param": None}
        return framed({"type": "error", **fields, "error": fields, "sequence_number": self._sequence})

    def _frame(self, frame: bytes) -> bytes:
        event = event_in(frame)
        try:
            if isinstance(event.get("response"), dict):
                shown = self._of_the_response(event, event["response"])
            else:
                shown = self._of_an_item(event) if isinstance(event.get("output_index"), int) else event
        except ForgottenError as error:
            log.warning("%s", error)
            return self.failure(error)
        if shown is None:
            return b""
        self._sequence += bool(event)
        if not event or not self._rewriting:
            return frame
        return framed({**shown, "sequence_number": self._sequence - 1} if "sequence_number" in shown else shown)

    def _of_the_response(self, event: Json, response: Json) -> Json | None:
        passage = self._passage
        if event.get("type") not in _ENDS:
            opens_again = passage.asks and event.get("type") != "response.failed"
            return None if opens_again else {**event, "response": passage.view(response)}
        if not response.get("output"):  # some gateways leave it out of the last event
            response = {**response, "output": [each for _, each in sorted(self._done.items())]}
        if shapes.response_fault(response):
            return event
        shown = passage.take(response)
        self.over = passage.again
        if passage.asks and passage.turn.ids:  # a stream keeps the id that it began with
            shown = {**shown, "id": passage.turn.ids[0]}
        return None if passage.again else {**event, "response": shown}

    def _of_an_item(self, event: Json) -> Json | None:
        passage, at, item = self._passage, event["output_index"], event.get("item")
        if isinstance(item, dict):
            passage.guard(item)
            if finished := event.get("type") == "response.output_item.done":
                self._done[at] = item
                sealed = {key: item[key] for key in ("fingerprint", "encrypted_content") if key in item}
                passage.turn.done[str(item.get("id"))] = sealed
            item = disguised(item, finished=finished) if passage.hiding else item
            if at not in self._places:
                self._places[at] = None if item is None else self._shown
                self._shown += item is not None
        if (place := self._places.get(at, at)) is None:
            return None
        return {**event, "output_index": place, **({"item": item} if "item" in event else {})}
