"""The proxy's connection to the real endpoint.

It is an httpx2 transport, so that the repair and the recording can wrap it. Inside it uses aiohttp, which is quicker
than httpx2's own transport, most of all when many requests are open at once.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Self
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
import yarl

from ..wire.errors import PTCError

TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=900)
_IDLE_CONNECTION_SECONDS = 4
"""Many servers close an idle connection after five seconds. A request that is sent just then would fail."""
_MAX_HEADER_BYTES = 64 * 2**10
_DECODABLE = ("gzip", "deflate", "identity")


class UpstreamTransport(httpx2.AsyncBaseTransport):
    """Sends requests to one endpoint. Open it with `async with`, on the event loop that will use it."""

    def __init__(self, base_url: httpx2.URL) -> None:
        self._company_proxy = _proxy_from_environment(base_url)
        self._ssl_context = httpx2.create_ssl_context()  # it trusts the same certificates as the `openai` package

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._ssl_context, keepalive_timeout=_IDLE_CONNECTION_SECONDS),
            proxy=self._company_proxy,
            timeout=TIMEOUT,
            cookie_jar=aiohttp.DummyCookieJar(),  # cookies belong to each agent, so we keep none
            skip_auto_headers=("accept", "content-type", "user-agent"),
            auto_decompress=False,
            max_field_size=_MAX_HEADER_BYTES,
        )
        return self

    async def aclose(self) -> None:
        """Close every connection."""
        await self._session.close()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Send a request, and return the reply with its body unread."""
        with _httpx2_errors():
            reply = await self._session.request(
                request.method,
                yarl.URL(str(request.url), encoded=True),
                headers=_with_decodable_encodings(request.headers.multi_items()),
                data=await request.aread() or None,
                allow_redirects=False,
            )
        if problem := _problem_with(reply):
            reply.close()
            raise problem
        return httpx2.Response(reply.status, headers=reply.raw_headers, stream=_ReplyBody(reply))


class _ReplyBody(httpx2.AsyncByteStream):
    def __init__(self, reply: aiohttp.ClientResponse) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _httpx2_errors():
            async for chunk in self._reply.content.iter_any():
                yield chunk

    async def aclose(self) -> None:
        self._reply.release()  # the connection is used again only if the whole body has arrived


def _proxy_from_environment(url: httpx2.URL) -> str | None:
    """Return the proxy that HTTPS_PROXY or a similar variable names for a URL, unless NO_PROXY excludes that URL."""
    # A proxy on another machine cannot reach 127.0.0.1 on this one.
    if url.host == "127.0.0.1" or proxy_bypass(url.netloc.decode()):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy:
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        # The message does not quote the URL, since that may hold a password.
        variable = f"{url.scheme.upper()}_PROXY"
        raise PTCError(f"the environment names a proxy that is not HTTP, such as SOCKS. Set {variable} to an HTTP one")
    return proxy


def _with_decodable_encodings(headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Ask only for the encodings that both the agent and we can decode. The agent may accept Brotli, for example."""
    accepted = _split_at_commas([value for name, value in headers if name == "accept-encoding"])
    usable = [coding for coding in accepted if coding.partition(";")[0].strip().lower() in _DECODABLE]
    other_headers = [(name, value) for name, value in headers if name != "accept-encoding"]
    return [*other_headers, ("accept-encoding", ", ".join(usable) or "identity")]


def _problem_with(reply: aiohttp.ClientResponse) -> httpx2.RequestError | None:
    """Return the error for a reply that we cannot pass on, or None if we can."""
    if not 200 <= reply.status <= 599:
        return httpx2.RemoteProtocolError("the reply has a status that HTTP does not define")
    for coding in _split_at_commas(reply.headers.getall("content-encoding", [])):
        if coding.lower() not in _DECODABLE:
            return httpx2.DecodingError("the reply has an encoding that was not asked for")
    return None


def _split_at_commas(header_values: list[str]) -> list[str]:
    return [part.strip() for part in ",".join(header_values).split(",") if part.strip()]


@contextmanager
def _httpx2_errors() -> Iterator[None]:
    """Turn aiohttp's errors into those of httpx2, which the layers around this transport know.

    The original is dropped, because its text can quote the request's URL and headers.
    """
    try:
        yield
    except aiohttp.ConnectionTimeoutError:
        raise httpx2.ConnectTimeout("no connection in time") from None
    except TimeoutError:
        raise httpx2.ReadTimeout("no reply in time") from None
    except (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError):
        raise httpx2.ProxyError("the environment's proxy gave no connection") from None
    except aiohttp.ClientConnectorError:
        raise httpx2.ConnectError("no connection") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
        raise httpx2.ReadError("the reply was cut off or malformed") from None
