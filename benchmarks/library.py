import subprocess
import sys
from collections.abc import Iterator

from openai.types.responses import ResponseOutputItem
from pydantic import TypeAdapter

from ptc_lab import parse_output, standin, to_input
from ptc_lab.teach.experiments import trial

from .timing import Row, race


def measure() -> Iterator[Row]:
    small, large = (trial(standin.lowest(count), max_turns=1).outputs[0] for count in (1_000, 10_000))
    theirs = TypeAdapter(list[ResponseOutputItem])

    def ours(output: list[dict[str, object]] = small) -> object:
        return to_input(parse_output(output))

    times = race(ours, lambda: [item.to_dict() for item in theirs.validate_python(small)], 15)
    yield "parse and serialize 1,000 calls / openai", *times, 0.15
    yield "10,000 calls / 1,000", *race(lambda: ours(large), ours, 15), 12

    def load(name: str) -> object:
        return subprocess.run([sys.executable, "-c", f"import {name}"], check=True)

    yield "import ptc_lab / import openai", *race(lambda: load("ptc_lab"), lambda: load("openai")), 0.5
