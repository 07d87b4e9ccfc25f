"""The proxy's connection to the real endpoint."""

import re

import httpx2

from .transports import Layer, async_transport_for

TIMEOUT = httpx2.Timeout(900, connect=10)
_DECODABLE = ("gzip", "deflate", "identity")
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")


class UpstreamTransport(Layer):
    """Sends requests to one endpoint. It raises an error for a reply that the proxy could not read or pass on.

    There is no client around it. A client would keep cookies, which belong to each agent.
    """

    def __init__(self, base_url: httpx2.URL) -> None:
        super().__init__(async_transport_for(base_url))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Send a request, and return the reply with its body unread."""
        request.extensions["timeout"] = TIMEOUT.as_dict()
        request.headers["accept-encoding"] = _encodings_to_ask_for(request)
        reply: httpx2.Response = await self.inner.handle_async_request(request)
        if problem := _problem_with(reply):
            await reply.aclose()
            raise problem
        return reply


def _encodings_to_ask_for(request: httpx2.Request) -> str:
    """Return the encodings that both the agent and we can decode. The agent may accept Brotli, for example."""
    accepted = request.headers.get_list("accept-encoding", split_commas=True)
    usable = [coding for coding in accepted if coding.partition(";")[0].strip().lower() in _DECODABLE]
    return ", ".join(usable) or "identity"


def _problem_with(reply: httpx2.Response) -> httpx2.RequestError | None:
    """Return the error for a reply that we cannot pass on, or None if we can."""
    if not 200 <= reply.status_code <= 599:
        return httpx2.RemoteProtocolError("the reply has a status that HTTP does not define")
    if any(_CONTROL_CHARACTER.search(value) for _, value in reply.headers.raw):
        return httpx2.RemoteProtocolError("the reply has a control character in a header")
    for coding in reply.headers.get_list("content-encoding", split_commas=True):
        if coding and coding.lower() not in _DECODABLE:
            return httpx2.DecodingError("the reply has an encoding that was not asked for")
    return None
