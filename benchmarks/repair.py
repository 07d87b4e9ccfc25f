import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import httpx2
import openai
import psutil

from ptc_lab import repairing, run, standin, to_tools, today, tool
from ptc_lab.http.store import Scoped, Store
from ptc_lab.repair import Repair
from ptc_lab.teach.experiments import drop_caller, drop_program, trial

from .timing import Row, race

TOOLS = standin.Warehouse().tools("get_stock")
UNOPENED = to_tools(standin.Warehouse().tools("get_stock", callers=None))


@contextmanager
def started(*arguments: object) -> Iterator[str]:
    command = [sys.executable, "-c", "from ptc_lab.cli import main; main()", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield re.search(r"http\S+v1", server.stdout.readline())[0]
        finally:
            server.terminate()


@contextmanager
def served(program: str) -> Iterator[str]:
    """The stand-in, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.js").write_text(program)
        with started("serve", "--program", Path(folder, "program.js")) as url:
            yield url


def awaits() -> Iterator[Row]:
    """The repaired client is a lossy one. Unrepaired it would never finish, so the peer is a sound one."""
    with (
        served(standin.lowest(200, one_by_one=True).program) as url,
        started("proxy", "--upstream", url, "--programmatic", "get_stock") as proxy,
        tempfile.TemporaryDirectory() as folder,
    ):
        answers = set()

        def agent(base: str, http: httpx2.Client | None = None, parser: object = None) -> object:
            client = openai.OpenAI(base_url=base, api_key="none", http_client=http)
            options = {
                "tools": TOOLS,
                "parser": parser,
                "max_turns": 999,
                "extra_body": {"tools": UNOPENED} if parser else None,
            }
            return lambda: answers.add(run(client, model="m", input="Go.", **options).text)

        ways = {
            "repairing(), a sound client": (agent(url, repairing()), 1.25),
            "repairing(), a lossy client": (agent(url, repairing(["get_stock"]), today), 1.25),
            "the same with a state file": (agent(url, repairing(["get_stock"], Path(folder, "s.db")), today), 1.25),
            "the proxy, a lossy client": (agent(proxy, parser=today), 1.5),
        }
        *times, peer = race(*(work for work, _ in ways.values()), agent(url), rounds=7)
        assert len(answers) == 1
        for (name, (_, target)), seconds in zip(ways.items(), times, strict=True):
            yield f"200 awaits through {name} / no repair", seconds, peer, target


def mending(pauses: int) -> object:
    """The last request of a run, mended by a process that has only the state to go by."""
    repair, store = Repair(), Store()
    for exchange in trial(standin.lowest(pauses, one_by_one=True)).transcript:
        body = json.dumps(drop_caller(drop_program(exchange["request"]))).encode()
        repair.begin(body, Scoped(store, ""), "").whole(json.dumps(exchange["response"]).encode())
    return lambda: Repair().begin(body, Scoped(store, ""), "")


def memory() -> Row:
    numbers, process = count(), psutil.Process()
    replies = [json.dumps(each["response"]) for each in trial("order").transcript]
    reply = ""
    client = repairing(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, text=reply)))

    def converse(times: int) -> float:
        nonlocal reply
        for _ in range(times):
            history, fresh = (
                [{"role": "user", "content": "Go."}],
                partial(re.sub, r'"(call|fc|rs|cm|cmo|msg|resp)_', rf'"\1_{next(numbers)}'),
            )
            for each in replies:
                reply = fresh(each)
                last = client.post("http://a.invalid/responses", json={"input": history}).json()["output"][-1]
                history += [last, {"type": "function_call_output", "call_id": last.get("call_id"), "output": "{}"}]
        return process.memory_info().rss / 2**20

    early = converse(1000)
    return "MB after 10,000 conversations / after 1,000", converse(9000), early, 1.05


def crowd() -> Row:
    with (
        served("text(await tools.me({}) + await tools.me({}))") as url,
        started("proxy", "--upstream", url, "--programmatic", "me") as proxy,
    ):

        def right(name: str) -> bool:
            client, me = (
                openai.OpenAI(base_url=proxy, api_key="none"),
                tool(lambda: name, name="me", allowed_callers=["direct"]),
            )
            return run(client, model="m", input="Go.", tools=[me], parser=today).text == name * 2

        with ThreadPoolExecutor(16) as pool:
            return (
                "16 agents at once through the proxy / those with their own answer",
                16,
                sum(pool.map(right, "abcdefghijklmnop")),
                1,
            )


def measure() -> Iterator[Row]:
    yield from awaits()
    yield "mend a history of 500 pauses, cold / of 50", *race(mending(500), mending(50), rounds=15), 12
    yield memory()
    yield crowd()
