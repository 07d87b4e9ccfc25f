"""How far a script has got, read from the conversation alone."""

from collections.abc import Iterator, Sequence

from ..wire.json_values import Json, dumps
from ..wire.kinds import CALLS, OUTPUTS, calling_program, ends_turn, text_of
from ..wire.tools import flatten, script_name
from .script_steps import Call, McpCall, Program, Search, Step
from .stamped_ids import PROGRAM, read_stamp

DENIED = dumps({"error": "The call was not approved."})
_WORK = CALLS | {"program", "tool_search_call", "mcp_approval_request", "mcp_call"}


def _owner(call: Json) -> str | None:
    """The program that made a call. The stamp still tells where the client dropped `caller`."""
    if owner := calling_program(call):
        return owner
    stamp = read_stamp(call.get("call_id"))
    return stamp.head().call_id if stamp and stamp.flags & PROGRAM else None


class Progress:
    """Of the task at hand: all that follows the last final message."""

    def __init__(self, steps: Sequence[Step], history: list[Json]) -> None:
        start = len(history)
        while start and not ends_turn(history[start - 1]):
            start -= 1
        self.steps, self.turn = steps, history[start:]
        self.programs = {item["call_id"]: item for item in self.each("program")}
        self.endings = self._endings()
        """The program_output of each program step that has one, by the step's number."""
        self.approved: Json | None = None
        """An approved MCP request whose call is still to be made."""
        self.results = list(self._results())
        """The result of each finished step, up to the first that is not."""

    def each(self, *kinds: str) -> list[Json]:
        return [item for item in self.turn if item.get("type") in kinds]

    def waiting(self) -> Json | None:
        """The program to resume: the last one, unless it has ended or a later one was lost."""
        owner = None
        for item in reversed(self.turn):
            if item.get("type") == "program":
                ended = any(each["call_id"] == item["call_id"] for each in self.each("program_output"))
                return item if not ended and owner in (None, *self.programs) else None
            if owner is None and item.get("type") in CALLS:
                owner = calling_program(item)
        return None

    def starts_over(self) -> bool:
        """Whether a program written now repeats calls that no step accounts for."""
        if len(self.steps) == 1:
            return bool(self.each(*CALLS))
        last = next(filter(None, map(_owner, reversed(self.each(*CALLS)))), None)
        return last is not None and all(each["call_id"] != last for each in self.endings.values())

    def _endings(self) -> dict[int, Json]:
        codes = {number: step.code for number, step in enumerate(self.steps) if isinstance(step, Program)}
        endings: dict[int, Json] = {}
        for at, item in enumerate(self.turn if codes else ()):
            if item.get("type") != "program_output":
                continue
            code = self.programs.get(item["call_id"], {}).get("code")
            if code is None and not (self.steps[1:] and any(each.get("type") in _WORK for each in self.turn[at:])):
                continue  # the program was lost before the model acted on its result
            fits = [number for number, each in codes.items() if each == code] or list(codes)
            endings[next((number for number in fits if number not in endings), fits[-1])] = item
        return endings

    def _results(self) -> Iterator[str]:
        searches = iter(self.each("tool_search_output"))
        calls = (item for item in self.turn if item.get("type") in CALLS and not _owner(item))
        asked = (item for item in self.each("mcp_approval_request", "mcp_call") if not item.get("approval_request_id"))
        for number, step in enumerate(self.steps):
            match step:
                case Program():
                    ending = self.endings.get(number)
                    result = None if ending is None else str(ending["result"])
                case Search():
                    result = _found(next(searches, None))
                case Call():
                    named = (each for each in calls if script_name(each.get("namespace"), each) == step.name)
                    result = self._output(next(named, None))
                case McpCall():
                    result = self._mcp_output(next(asked, None))
            if result is None:
                return
            yield result

    def _output(self, call: Json | None) -> str | None:
        if call is None:
            return None
        outputs = (item for item in self.each(*OUTPUTS) if item.get("call_id") == call["call_id"])
        return text_of(next(outputs, {}).get("output"))

    def _mcp_output(self, asked: Json | None) -> str | None:
        if asked is None:
            return None
        if asked["type"] == "mcp_call":
            return text_of(asked.get("output"))
        replies = self.each("mcp_approval_response", "mcp_call")
        about = {item["type"]: item for item in replies if item.get("approval_request_id") == asked.get("id")}
        if "mcp_call" in about:
            return text_of(about["mcp_call"].get("output"))
        if about.get("mcp_approval_response", {}).get("approve") is not True:
            return DENIED
        self.approved = asked
        return None


def _found(output: Json | None) -> str | None:
    if output is None:
        return None
    tools = flatten(output.get("tools") or ())
    return dumps([each.get("server_label") or script_name(space, each) for space, each in tools])
