"""How the time to read a stream grows with its length, and how long it takes to read a large transcript."""

import json
from collections.abc import Callable, Iterator
from functools import partial

from ptc_lab import chat, standin
from ptc_lab.teach.experiments import trial
from ptc_lab.transcript.bodies import exchange_from_http
from ptc_lab.transcript.read import iter_exchanges
from ptc_lab.wire.json_values import Json

from .timing import Row, load_each_line, race, tenfold_growth

SHORT_STREAM = 4_000
LONG_STREAM = 10 * SHORT_STREAM
TENFOLD = 15
"""The most that ten times the events may cost, as a multiple."""
TEXT = "and so on, " * 4


def measure() -> Iterator[Row]:
    yield from chat_streams()
    yield responses_stream()
    yield from large_transcripts()


# Chat Completions streams


def call_delta(index: int, arguments: str) -> Json:
    """Return a delta that adds text to the arguments of the call at this index."""
    return {"tool_calls": [{"index": index, "id": f"call_{index}", "function": {"name": "f", "arguments": arguments}}]}


def delta_of_objects(number: int) -> Json:
    """Return one piece of arguments that hold a long list of objects. Every other piece is valid JSON on its own."""
    if number == 0:
        return call_delta(0, '{"rows":[')
    if number % 2:
        return call_delta(0, '{"n":1}')
    return call_delta(0, ",")


DELTAS: dict[str, Callable[[int], Json]] = {
    "text": lambda _: {"content": TEXT},
    "arguments": lambda _: call_delta(0, TEXT),
    "arguments full of objects": delta_of_objects,
    "calls": lambda number: call_delta(number, "{}"),
    "reasoning_details": lambda _: {"reasoning_details": [{"type": "reasoning.text", "text": "so"}]},
}
"""For each kind of stream, a function from a chunk's number to its delta."""


def chat_chunks(make_delta: Callable[[int], Json], count: int) -> list[Json]:
    """Return this many chunks, and then the one that ends the stream."""
    chunks = [{"choices": [{"delta": make_delta(number)}]} for number in range(count)]
    return [*chunks, {"choices": [{"finish_reason": "stop"}]}]


def chat_streams() -> Iterator[Row]:
    """Compare a long stream of each kind with a short one."""
    for kind, make_delta in DELTAS.items():
        long_stream = chat_chunks(make_delta, LONG_STREAM)
        short_stream = chat_chunks(make_delta, SHORT_STREAM)
        times = tenfold_growth(chat.parse_stream, large=long_stream, small=short_stream, rounds=5)
        yield Row(f"read {LONG_STREAM:,} Chat chunks of {kind} / {SHORT_STREAM:,} chunks", *times, target=TENFOLD)


# A Responses stream


def responses_body(count: int) -> str:
    """Return a stream's text, with this many events: two for each call. One more event ends the stream."""
    events: list[Json] = []
    for index in range(count // 2):
        item = {"type": "function_call", "call_id": f"call_{index}", "name": "f", "arguments": "{}"}
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": {}})
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def responses_stream() -> Row:
    """Compare a long stream with a short one, from the text of its server-sent events."""

    def read(body: str) -> object:
        return exchange_from_http({}, body, 200, "")

    times = tenfold_growth(read, large=responses_body(LONG_STREAM), small=responses_body(SHORT_STREAM), rounds=5)
    return Row(f"read {LONG_STREAM:,} Responses events from text / {SHORT_STREAM:,} events", *times, target=TENFOLD)


# Transcripts


def read_each_exchange(data: bytes) -> None:
    for _ in iter_exchanges([("run.jsonl", data)]):
        pass


def large_transcripts() -> Iterator[Row]:
    """Compare our reader with `json.loads`, on 20 MB of copies of one run."""
    scenarios = {"short runs": "order", "long runs": standin.lowest(100, one_by_one=True)}
    for kind, scenario in scenarios.items():
        lines = [json.dumps(exchange, separators=(",", ":")) + "\n" for exchange in trial(scenario).transcript]
        one_run = "".join(lines).encode()
        data = one_run * (20 * 10**6 // len(one_run))
        times = race(partial(read_each_exchange, data), partial(load_each_line, data), rounds=5)
        yield Row(f"read 20 MB of {kind} / json.loads of each line", *times)
