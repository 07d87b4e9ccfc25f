"""Real `openai` clients whose requests go straight to a stand-in inside this process."""

from functools import cached_property
from typing import TYPE_CHECKING

import httpx2
import openai

from ..transcript.secrets import find_credentials
from .api import StandIn

if TYPE_CHECKING:
    from openai.resources.responses import AsyncResponses, Responses

_PLACEHOLDER_URL = "http://stand-in.invalid/v1"
"""A client must have a base URL, even if its requests never reach a network."""


class StandInTransport(httpx2.MockTransport):
    """An HTTP transport that passes each request straight to `api`, without a socket."""

    def __init__(self, api: StandIn) -> None:
        super().__init__(self._handle)
        self.api = api
        api.runtime.warm_up()

    def _handle(self, request: httpx2.Request) -> httpx2.Response:
        credentials = find_credentials(request.headers.multi_items(), str(request.url))
        reply = self.api.handle(request.method, request.url.path, request.content, credentials=credentials)
        return httpx2.Response(reply.status, content=reply.body, headers={"content-type": reply.media_type})


def client_of(api: StandIn) -> openai.OpenAI:
    """Return a client whose HTTP requests and sockets both reach `api`."""
    http_client = httpx2.Client(transport=StandInTransport(api))
    return _Client(api_key="none", base_url=_PLACEHOLDER_URL, http_client=http_client)


def async_client_of(api: StandIn) -> openai.AsyncOpenAI:
    """Return an async client whose HTTP requests and sockets both reach `api`."""
    http_client = httpx2.AsyncClient(transport=StandInTransport(api))
    return _AsyncClient(api_key="none", base_url=_PLACEHOLDER_URL, http_client=http_client)


class _Client(openai.OpenAI):
    @cached_property
    def responses(self) -> "Responses":
        from .in_process_socket import InProcessResponses  # it is slow to import, so `openai` delays it too

        return InProcessResponses(self)


class _AsyncClient(openai.AsyncOpenAI):
    @cached_property
    def responses(self) -> "AsyncResponses":
        from .in_process_socket import AsyncInProcessResponses

        return AsyncInProcessResponses(self)
