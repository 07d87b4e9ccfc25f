import json
from collections.abc import Callable, Iterator
from functools import partial

from ptc_lab import chat, standin
from ptc_lab.teach.experiments import trial
from ptc_lab.transcript.bodies import http_exchange
from ptc_lab.transcript.read import entries
from ptc_lab.wire.json_values import Json

from .timing import Row, race

EVENTS = 4_000


def fragment(index: int, arguments: str) -> Json:
    return {"tool_calls": [{"index": index, "id": f"call_{index}", "function": {"name": "f", "arguments": arguments}}]}


DELTAS: dict[str, Callable[[int], Json]] = {
    "text": lambda _: {"content": "and so on, " * 4},
    "arguments": lambda _: fragment(0, "and so on, " * 4),
    "arguments full of objects": lambda n: fragment(0, '{"rows":[' if n == 0 else '{"n":1}' if n % 2 else ","),
    "calls": lambda n: fragment(n, "{}"),
    "reasoning_details": lambda _: {"reasoning_details": [{"type": "reasoning.text", "text": "so"}]},
}


def chunks(delta: Callable[[int], Json], count: int) -> list[Json]:
    return [*({"choices": [{"delta": delta(n)}]} for n in range(count)), {"choices": [{"finish_reason": "stop"}]}]


def responses_body(count: int) -> str:
    events: list[Json] = []
    for index in range(count // 2):
        item = {"type": "function_call", "call_id": f"call_{index}", "name": "f", "arguments": "{}"}
        events += (
            {"type": f"response.output_item.{step}", "output_index": index, "item": item} for step in ("added", "done")
        )
    events.append({"type": "response.completed", "response": {}})
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def growth(work: Callable[..., object], large: object, small: object) -> tuple[float, float]:
    """The small one is the mean of ten whose results are kept, so that both sides fill as much memory."""
    once, ten_times = race(partial(work, large), lambda: [work(small) for _ in range(10)], rounds=5)
    return once, ten_times / 10


def loads(data: bytes) -> None:
    for line in data.splitlines():
        json.loads(line)


def iterate(data: bytes) -> None:
    for _ in entries([("run.jsonl", data)]):
        pass


def measure() -> Iterator[Row]:
    for shape, delta in DELTAS.items():
        times = growth(chat.parse_stream, chunks(delta, 10 * EVENTS), chunks(delta, EVENTS))
        yield f"40,000 Chat chunks of {shape} / 4,000", *times, 15
    bodies = responses_body(10 * EVENTS), responses_body(EVENTS)
    yield (
        "40,000 Responses events, from SSE / 4,000",
        *growth(lambda body: http_exchange({}, body, 200, ""), *bodies),
        15,
    )

    for shape, scenario in (("short runs", "order"), ("long runs", standin.lowest(100, one_by_one=True))):
        run = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in trial(scenario).transcript).encode()
        data = run * (20 * 10**6 // len(run))
        yield f"read 20 MB of {shape} / json.loads", *race(partial(iterate, data), partial(loads, data), rounds=5), 1.3
