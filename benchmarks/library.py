import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from openai.types.responses import Response, ResponseOutputItem
from pydantic import TypeAdapter

from ptc_lab import parse_output, standin, to_input
from ptc_lab.teach.experiments import trial

from .timing import Row, race


def measure() -> Iterator[Row]:
    small, large = (trial(standin.lowest(count), max_turns=1).outputs[0] for count in (1_000, 10_000))
    theirs = TypeAdapter(list[ResponseOutputItem])

    def ours(output: object = small) -> object:
        return to_input(parse_output(output))

    times = race(ours, lambda: [item.to_dict() for item in theirs.validate_python(small)], rounds=15)
    yield "parse and serialize 1,000 calls / openai", *times, 0.15

    def as_json() -> object:
        return json.loads(json.dumps(small))

    yield "the same / json.dumps and json.loads of them", *race(ours, as_json, rounds=40), 1.5
    held = partial(ours, Response.construct(output=small))
    yield "the same from openai objects / json.dumps and json.loads", *race(held, as_json, rounds=40), 2.5

    # A small result that is dropped at once reuses warm memory, which even json.loads shows as worse than linear.
    def kept(output: list[dict[str, object]]) -> object:
        return (items := parse_output(output)), to_input(items)

    once, ten_times = race(lambda: kept(large), lambda: [kept(small) for _ in range(10)], rounds=25)
    yield "10,000 calls / 1,000, the mean of ten whose results are kept", once, ten_times / 10, 12
    yield "10,000 calls / 1,000, each result dropped", *race(lambda: ours(large), ours, rounds=25), None
    texts = (partial(json.loads, json.dumps(each)) for each in (large, small))
    yield "the same for json.loads", *race(*texts, rounds=25), None

    def load(name: str) -> object:
        return subprocess.run([sys.executable, "-c", f"import {name}"], check=True)

    yield "import ptc_lab / import openai", *race(lambda: load("ptc_lab"), lambda: load("openai")), 0.5
