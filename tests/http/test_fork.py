"""A client that was used before a fork does not share its connection with the child."""

import os
import subprocess
import sys

import pytest
from starlette.responses import Response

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
