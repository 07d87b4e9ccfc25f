import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ptc_lab import TurnLimitError, check, run, standin
from ptc_lab.teach.experiments import drop_program, trial

from .timing import Row, race

SHAPES = {
    "short runs": ("order", {}),
    "long runs": (standin.lowest(100, one_by_one=True), {}),
    "restart loops": ("order", {"before_request": drop_program, "max_restarts": 10}),
}


def loads(path: Path) -> None:
    for line in path.read_bytes().splitlines():
        json.loads(line)


def whole_processes() -> Iterator[Row]:
    def process(*command: object) -> Callable[[], object]:
        return partial(subprocess.run, list(map(str, command)), capture_output=True)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        trial("order", drop_program).transcript.save(path)
        command = shutil.which("ptc-lab", path=sysconfig.get_path("scripts"))
        times = race(process(command, "check", path), process(sys.executable, "-c", "import openai"))
        yield "ptc-lab check on a small file / import openai", *times, 0.4


def measure() -> Iterator[Row]:
    yield from whole_processes()
    tools = standin.Warehouse().tools()
    for shape, (scenario, options) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run.jsonl")
            client = standin.client(scenario, record=path)
            for megabytes in (5, 50):
                while (size := path.stat().st_size) < megabytes * 10**6:
                    with suppress(TurnLimitError):
                        run(client, model="m", input=f"Task {size}.", tools=tools, **options)
                times = race(partial(check, path), partial(loads, path), rounds=3)
                yield f"check {megabytes} MB of {shape} / json.loads", *times, 5
