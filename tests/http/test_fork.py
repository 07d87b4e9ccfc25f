"""A `repairing()` client that was used before a fork does not share its connection with the child."""

import os
import subprocess
import sys

import pytest
from starlette.responses import Response

from ptc_lab.http.server import serve_in_background

PROGRAM = """
import os, sys
from ptc_lab import repairing

client = repairing(trust_env=False)
print(client.get(sys.argv[1]).text, flush=True)
if os.fork():
    os.wait()
    print(client.get(sys.argv[1]).text)
else:
    print(client.get(sys.argv[1]).text)
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_the_child_opens_its_own_connection_and_the_parent_keeps_the_old_one():
    async def tell_port(scope, receive, send):
        await Response(str(scope["client"][1]))(scope, receive, send)

    with serve_in_background(tell_port) as url:
        before, child, parent = subprocess.check_output([sys.executable, "-c", PROGRAM, url], text=True).split()
    assert before == parent != child
