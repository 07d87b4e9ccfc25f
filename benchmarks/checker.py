"""How long the checker takes, on a small file and on large ones. No other tool does its job, so no row has a target."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ptc_lab import TurnLimitError, check, run, standin
from ptc_lab.teach.experiments import drop_program, trial

from .processes import ptc_lab, python
from .timing import Row, load_each_line, race

KINDS_OF_RUN = {
    "short runs": ("order", {}),
    "long runs": (standin.lowest(100, one_by_one=True), {}),
    "restart loops": ("order", {"before_request": drop_program, "max_restarts": 10}),
}
"""For each kind of run, the stand-in's scenario and the options of `run`."""


def measure() -> Iterator[Row]:
    yield small_file()
    for kind in KINDS_OF_RUN:
        yield from large_files(kind)


def small_file() -> Row:
    """Compare `ptc-lab check` on one run with a process that only imports `openai`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        trial("order", drop_program).transcript.save(path)
        times = race(partial(ptc_lab, "check", path), partial(python, "-c", "import openai"))
    return Row("ptc-lab check on a small file / import openai", *times)


def large_files(kind: str) -> Iterator[Row]:
    """Record runs of one kind until the file has 5 MB, and then 50 MB. At each size, compare `check` with parsing."""
    scenario, options = KINDS_OF_RUN[kind]
    tools = standin.Warehouse().tools()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        client = standin.client(scenario, record=path)
        for megabytes in (5, 50):
            while (size := path.stat().st_size) < megabytes * 10**6:
                with suppress(TurnLimitError):  # this is how a restart loop ends
                    run(client, model="m", input=f"Task {size}.", tools=tools, **options)
            times = race(partial(check, path), lambda: load_each_line(path.read_bytes()), rounds=3)
            yield Row(f"check {megabytes} MB of {kind} / json.loads of each line", *times)
