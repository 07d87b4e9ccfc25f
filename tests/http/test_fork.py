"""A client that was used before a fork does not share its connection with the child."""

import os
import subprocess
import sys
from contextlib import nullcontext

import httpx2
import pytest
from starlette.responses import Response

from ptc_lab import PTCError, recording
from ptc_lab.http.server import serve_in_background

BLOCKING = """
client = {client}
ask = lambda: print(client.get(sys.argv[1]).text, flush=True)
ask()
if os.fork():
    os.wait()
    ask()
else:
    ask()
    client.close()
"""

ASYNC = """
client = {client}
async def ask():
    print((await client.get(sys.argv[1])).text, flush=True)

async def child():
    await ask()
    await client.aclose()

async def parent():
    await ask()
    process = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(child()))
    process.start()
    process.join()
    await ask()

asyncio.run(parent())
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.parametrize(
    "client",
    [
        "repairing(trust_env=False)",
        "recording('run.jsonl', trust_env=False)",
        "async_repairing(trust_env=False)",
        "async_recording('run.jsonl', trust_env=False)",
        "async_repairing(proxy=sys.argv[1].removesuffix('/v1'))",
    ],
)
def test_the_child_opens_its_own_connection_and_the_parent_keeps_the_old_one(client, tmp_path):
    async def tell_port(scope, receive, send):
        await Response(str(scope["client"][1]))(scope, receive, send)

    imports = "import asyncio, multiprocessing, os, sys\nfrom ptc_lab import *"
    program = imports + (ASYNC if client.startswith("async") else BLOCKING).format(client=client)
    with serve_in_background(tell_port) as url:
        printed = subprocess.check_output([sys.executable, "-c", program, url], text=True, cwd=tmp_path, timeout=60)
    before, child, parent = printed.split()
    assert before == parent != child


@pytest.mark.parametrize("was_used", [False, True])
def test_the_users_own_transport_is_refused_in_a_child_if_the_parent_has_used_it(tmp_path, monkeypatch, was_used):
    with serve_in_background(Response("ok")) as url, httpx2.HTTPTransport() as transport:
        client = recording(tmp_path / "run.jsonl", transport=transport)
        if was_used:
            client.get(url)
        with monkeypatch.context() as in_child:
            in_child.setattr(os, "getpid", lambda: -1)
            with pytest.raises(PTCError, match="Make a new client") if was_used else nullcontext():
                assert client.get(url).text == "ok"


BESIDE_BUSY_THREADS = """
import faulthandler, os, sys, threading
from ptc_lab import repairing

sys.setswitchinterval(1e-5)
client = repairing(record="run.jsonl", trust_env=False)
def ask():
    client.post(sys.argv[1] + "/responses", json={"input": [{"role": "user", "content": "Go."}] * 200})

def keep_asking():
    while True:
        ask()

ask()
for _ in range(3):
    threading.Thread(target=keep_asking, daemon=True).start()
for _ in range(25):
    if not os.fork():
        faulthandler.dump_traceback_later(20, exit=True)
        ask()
        os._exit(0)
    if os.wait()[1]:
        os._exit(1)
os._exit(0)
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_the_child_inherits_no_lock_that_another_thread_holds(tmp_path):
    with serve_in_background(Response('{"output": []}')) as url:
        finished = subprocess.run([sys.executable, "-c", BESIDE_BUSY_THREADS, url], cwd=tmp_path, capture_output=True)
    assert finished.returncode == 0, finished.stderr.decode()
