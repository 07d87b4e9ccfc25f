"""The repairing proxy for `--repair`, with a record of the agent's side of it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx2
from pydantic_core import from_json
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from ..http.proxy import asks_for_websocket, make_proxy_app
from ..http.repair import make_repair_wrapper
from ..http.server import serve_in_background
from ..http.transports import Layer, Transport
from ..repair import errors
from ..repair.enable_ptc import Schemas
from ..store import Location
from ..wire.json_values import Json


@dataclass
class AgentSide:
    """What passed between the agent and the proxy. It holds bodies only."""

    requests: list[Json] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    """The messages of the errors that the repair itself gave."""
    used_azure_route: bool = False
    asked_for_socket: bool = False
    """Whether the agent tried to open a WebSocket, which the proxy refuses."""


@contextmanager
def repairing_proxy(upstream: str, schemas: Schemas, agent_side: AgentSide, *, state: Location = None) -> Iterator[str]:
    """Serve what `ptc-lab proxy` serves, and fill in `agent_side`. Yields the base URL."""
    repair = make_repair_wrapper(schemas, state=state, record=None)
    app = make_proxy_app(httpx2.URL(upstream), lambda inner: _Watcher(repair(inner), agent_side))

    async def note_route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path", "").startswith(("/openai/", "/v1/openai/")):
            agent_side.used_azure_route = True
        if scope["type"] == "http" and asks_for_websocket(Request(scope)):
            agent_side.asked_for_socket = True
        await app(scope, receive, send)

    # With no handler, Python prints warnings to standard error, in the middle of a row of the table.
    silence = logging.NullHandler()
    logs = [errors.log, logging.getLogger("uvicorn.error")]
    for log in logs:
        log.addHandler(silence)
    try:
        with serve_in_background(note_route, lifespan=True) as url:
            yield url
    finally:
        for log in logs:
            log.removeHandler(silence)


class _Watcher(Layer):
    """Sits in front of the repair, and records the agent's requests and the repair's refusals."""

    def __init__(self, inner: Transport, agent_side: AgentSide) -> None:
        super().__init__(inner)
        self.agent_side = agent_side

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Record a request, pass it on, and record the error if the repair refuses it."""
        body = _json_object(await request.aread())
        if body:
            self.agent_side.requests.append(body)
        response: httpx2.Response = await self.inner.handle_async_request(request)
        if response.status_code >= 400:
            match _json_object(await response.aread()):
                case {"error": {"code": errors.ERROR_CODE, "message": str(message)}}:
                    self.agent_side.refusals.append(message)
        return response


def _json_object(body: bytes) -> Json:
    try:
        value = from_json(body)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
