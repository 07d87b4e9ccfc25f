"""The stand-in: a local imitation of OpenAI's Responses and Chat Completions APIs.

It is not OpenAI. The model follows a script, and only the JavaScript programs really run.

To read the code, start at `api.py`, which turns a request into a response. `scripted_model.py` decides what the
response holds, and `runtime.py` runs the programs. `stamped_ids.py` explains how the stand-in notices a changed
history although it keeps no copy of it. `socket_connection.py` is WebSocket mode.
"""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

import httpx2
import openai

from .api import MODEL, DropSocket, RecordTarget, StandIn
from .in_process import StandInTransport, async_client_of, client_of
from .runtime import SHARED_RUNTIME, ProgramRuntime
from .scenarios import SCENARIOS, Scenario, choose_scenario, lowest, script
from .warehouse import Warehouse

__all__ = ["MODEL", "SCENARIOS", "Scenario", "Warehouse", "async_client", "client", "lowest", "script", "serve"]

logging.getLogger(__name__).addHandler(logging.NullHandler())


def transport(api: StandIn) -> httpx2.MockTransport:
    """Return an HTTP transport that passes each request straight to `api`, without a socket."""
    return StandInTransport(api)


def client(
    scenario: str | Scenario | None = None,
    *,
    program: str | None = None,
    seed: int | None = None,
    record: RecordTarget = None,
    drop_socket: DropSocket = False,
) -> openai.OpenAI:
    """Return a real `openai` client that talks to a stand-in inside this process.

    Give a `scenario` or a `program`, but not both. A scenario is a name from `SCENARIOS`, or what `script()` or
    `lowest()` returns. A program is JavaScript for the model to write. The default is the scenario "lowest".

    With a `seed`, the same request always gets the same ids and timestamps. `record` is a file to append the
    transcript to, or a function to call with each exchange.

    The client's `responses.connect()` reaches the same stand-in. `drop_socket=True` closes that connection at every
    pause, and a list such as `[2]` closes it at those pauses only.
    """
    api = StandIn(choose_scenario(scenario, program), SHARED_RUNTIME, seed=seed, record=record, drop_socket=drop_socket)
    return client_of(api)


def async_client(
    scenario: str | Scenario | None = None,
    *,
    program: str | None = None,
    seed: int | None = None,
    record: RecordTarget = None,
    drop_socket: DropSocket = False,
) -> openai.AsyncOpenAI:
    """Return a real async `openai` client that talks to a stand-in inside this process. See `client` for options."""
    api = StandIn(choose_scenario(scenario, program), SHARED_RUNTIME, seed=seed, record=record, drop_socket=drop_socket)
    return async_client_of(api)


@contextmanager
def serve(
    scenario: str | Scenario | None = None,
    *,
    program: str | None = None,
    seed: int | None = None,
    record: RecordTarget = None,
    drop_socket: DropSocket = False,
    port: int = 0,
) -> Iterator[str]:
    """Serve a stand-in on 127.0.0.1 during a `with` block, and yield the `base_url` for its clients.

    By default it takes a free port. See `client` for the other options.
    """
    # These load starlette and uvicorn, which are slow to import. A client inside this process needs neither.
    from ..http.server import serve_in_background
    from .server import application

    with closing(ProgramRuntime()) as runtime:
        api = StandIn(choose_scenario(scenario, program), runtime, seed=seed, record=record, drop_socket=drop_socket)
        with serve_in_background(application(api), port, websockets=True) as url:
            yield url
