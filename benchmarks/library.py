"""How long it takes to parse a response's items and serialize them again, and to import the package."""

import json
from collections.abc import Iterator
from functools import partial

from openai.types.responses import Response, ResponseOutputItem
from pydantic import TypeAdapter

from ptc_lab import parse_output, standin, to_input
from ptc_lab.teach.experiments import trial
from ptc_lab.wire.json_values import Json

from .processes import python
from .timing import Row, race, tenfold_growth

SHARE_OF_OPENAI = 0.15
"""The most that parsing and serializing may take, as a share of the `openai` package's time."""
TENFOLD = 12
"""The most that ten times the calls may cost, as a multiple."""


def measure() -> Iterator[Row]:
    small = output_with_calls(1_000)
    large = output_with_calls(10_000)
    yield against_openai(small)
    yield from against_json(small)
    yield from growth(large, small)
    yield import_time()


def output_with_calls(count: int) -> list[Json]:
    """Return the items of one response of the stand-in: reasoning, a program, and this many calls."""
    return trial(standin.lowest(count), max_turns=1).outputs[0]


def round_trip(output: object) -> object:
    """Parse a response's items, and serialize them for the next request."""
    return to_input(parse_output(output))


def against_openai(output: list[Json]) -> Row:
    """Compare our round trip with one through the `openai` package's models."""
    adapter = TypeAdapter(list[ResponseOutputItem])

    def with_openai() -> object:
        return [item.to_dict() for item in adapter.validate_python(output)]

    times = race(partial(round_trip, output), with_openai, rounds=15)
    return Row("parse and serialize 1,000 calls / the same with openai", *times, target=SHARE_OF_OPENAI)


def against_json(output: list[Json]) -> Iterator[Row]:
    """Compare our round trip with one through JSON text, which checks nothing."""

    def with_json() -> object:
        return json.loads(json.dumps(output))

    for form, given in {"dicts": output, "openai objects": Response.construct(output=output)}.items():
        times = race(partial(round_trip, given), with_json, rounds=40)
        yield Row(f"parse and serialize 1,000 calls, from {form} / json.dumps and json.loads", *times)


def growth(large: list[Json], small: list[Json]) -> Iterator[Row]:
    """Compare 10,000 calls with 1,000. The target is for kept results, because a conversation keeps them."""

    def keep_items_and_input(output: list[Json]) -> object:
        items = parse_output(output)
        return items, to_input(items)

    times = tenfold_growth(keep_items_and_input, large=large, small=small, rounds=25)
    yield Row("parse and serialize 10,000 calls, results kept / 1,000 calls", *times, target=TENFOLD)

    times = race(partial(round_trip, large), partial(round_trip, small), rounds=25)
    yield Row("parse and serialize 10,000 calls, results dropped / 1,000 calls", *times)

    times = race(partial(json.loads, json.dumps(large)), partial(json.loads, json.dumps(small)), rounds=25)
    yield Row("json.loads of 10,000 calls, results dropped / 1,000 calls", *times)


def import_time() -> Row:
    """Compare a process that only imports our package with one that only imports `openai`."""
    times = race(partial(python, "-c", "import ptc_lab"), partial(python, "-c", "import openai"))
    return Row("import ptc_lab / import openai", *times)
