"""A local stand-in for the Responses API. It is not OpenAI: the model is a script, and only the programs are real."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

import httpx2
import openai

from ..transcript.secrets import credentials_in
from .api import MODEL, Record, StandIn
from .runtime import SHARED, Runtime
from .scenarios import SCENARIOS, Scenario, choose, lowest, script
from .warehouse import Warehouse

__all__ = ["MODEL", "SCENARIOS", "Scenario", "Warehouse", "async_client", "client", "lowest", "script", "serve"]

logging.getLogger(__name__).addHandler(logging.NullHandler())

_NOWHERE = "http://stand-in.invalid/v1"


def transport(api: StandIn) -> httpx2.MockTransport:
    def answer(request: httpx2.Request) -> httpx2.Response:
        credentials = credentials_in(request.headers.multi_items(), str(request.url))
        reply = api.handle(request.method, request.url.path, request.content, credentials)
        return httpx2.Response(reply.status, content=reply.body, headers={"content-type": reply.media_type})

    api.runtime.warm()
    return httpx2.MockTransport(answer)


def client(
    scenario: str | Scenario | None = None,
    *,
    program: str | None = None,
    seed: int | None = None,
    record: Record = None,
) -> openai.OpenAI:
    """A real `openai` client whose requests never leave this process. With a seed, ids and timestamps repeat."""
    inside = transport(StandIn(choose(scenario, program), SHARED, seed, record))
    return openai.OpenAI(api_key="none", base_url=_NOWHERE, http_client=httpx2.Client(transport=inside))


def async_client(
    scenario: str | Scenario | None = None,
    *,
    program: str | None = None,
    seed: int | None = None,
    record: Record = None,
) -> openai.AsyncOpenAI:
    inside = transport(StandIn(choose(scenario, program), SHARED, seed, record))
    return openai.AsyncOpenAI(api_key="none", base_url=_NOWHERE, http_client=httpx2.AsyncClient(transport=inside))


@contextmanager
def serve(
    scenario: str | Scenario | None = None,
    *,
    program: str | None = None,
    seed: int | None = None,
    record: Record = None,
    port: int = 0,
) -> Iterator[str]:
    """Serve on 127.0.0.1, by default on a free port. Yields the `base_url`."""
    from ..http.server import listening  # slow to import, and a client in this process needs neither
    from .server import application

    with closing(Runtime()) as runtime:
        app = application(StandIn(choose(scenario, program), runtime, seed, record))
        with listening(app, port) as url:
            yield url
