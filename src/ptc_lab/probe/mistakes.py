"""The mistakes, each as a function from a pause to a request that is correct but for that one thing."""

from collections.abc import Callable

from ..wire.json_values import Json
from ..wire.kinds import calling_program
from ..wire.tools import HOSTED
from .paused_run import THANKS, InapplicableError, Pause, UnclearError
from .scenarios import PLAIN, STOCK

Make = Callable[[Pause], Json]


def _holding(items: list[Json], kind: str, field: str) -> list[Json]:
    found = [item for item in items if kind in (item.get("type"), item.get("role")) and item.get(field)]
    if not found:
        raise InapplicableError(f"the endpoint sent no {kind} item with {field}")
    return found


def dropping(kind: str, field: str, start: Make = Pause.continuation) -> Make:
    def make(pause: Pause) -> Json:
        request = start(pause)
        for item in _holding(request[pause.scene.wire.history_key], kind, field):
            del item[field]
        return request

    return make


def changing(kind: str, field: str, change: Callable[[Json], object], start: Make = Pause.continuation) -> Make:
    def make(pause: Pause) -> Json:
        request = start(pause)
        for item in _holding(request["input"], kind, "call_id"):
            item[field] = change(item)
        return request

    return make


def branch(note: str) -> Make:
    return lambda pause: pause.continuation(note)


def other_fingerprint(program: Json) -> str:
    """One character differs, so that its length and encoding are still right."""
    text = str(program["fingerprint"])
    middle = len(text) // 2
    return text[:middle] + ("b" if text[middle] == "a" else "a") + text[middle + 1 :]


def _without(request: Json, *kinds: str) -> Json:
    return request | {"input": [item for item in request["input"] if item.get("type") not in kinds]}


def no_program_or_caller(pause: Pause) -> Json:
    """The reasoning goes too, as in the recorded restart. Left alone it could be refused for its own sake."""
    request = _without(pause.continuation(), "program", "reasoning")
    for item in request["input"]:
        item.pop("caller", None)
    return request


def no_result(pause: Pause) -> Json:
    return _without(pause.next_turn(), "program_output")


def output_first(pause: Pause) -> Json:
    request = pause.continuation()
    items = request["input"]
    items.insert(next(at for at, item in enumerate(items) if calling_program(item)), items.pop())
    return request


def no_tools(pause: Pause) -> Json:
    return pause.continuation("again") | {"tools": [{"type": HOSTED}]}


def no_hosted_tool(_: Pause) -> Json:
    return PLAIN.request | {"tools": [STOCK | {"allowed_callers": ["direct", "programmatic"]}]}


def done_fingerprint(pause: Pause) -> Json:
    events = pause.opening.get("events", [])
    done = [each["item"] for each in events if each.get("type") == "response.output_item.done"]
    prints = {item["call_id"]: item.get("fingerprint") for item in done if item["type"] == "program"}
    if not prints:
        raise UnclearError("the endpoint streamed no program")
    if prints[pause.program["call_id"]] == pause.program["fingerprint"]:
        raise InapplicableError("the stream had one fingerprint throughout")
    return changing("program", "fingerprint", lambda item: prints[item["call_id"]])(pause)


def no_tool_message(pause: Pause) -> Json:
    request = pause.continuation()
    return request | {"messages": [*(each for each in request["messages"] if each["role"] != "tool"), THANKS]}


def no_chat_call(pause: Pause) -> Json:
    request = pause.continuation()
    return request | {"messages": [each for each in request["messages"] if each["role"] != "assistant"]}
