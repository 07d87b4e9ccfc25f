"""The HTTP transports of a page, which refuse every request. `start.py` installs this module as `httpx2_jsfetch`.

In a browser, httpx2 takes its default transports from a package of that name, which would really send the request.
"""

from typing import NoReturn, Self


class JavascriptFetchTransport:
    """Stands in for httpx2's default transport."""

    def __init__(self, *_arguments: object, **_settings: object) -> None:
        """Accept whatever settings a client passes."""

    def handle_request(self, _request: object) -> NoReturn:
        """Stop the reader's code, and tell them why."""
        # These modules import httpx2, which imports this one.
        from ..teach.guard import NO_NETWORK_MESSAGE
        from ..teach.user_errors import StopUserCode

        raise StopUserCode(NO_NETWORK_MESSAGE)

    def close(self) -> None:
        """Do nothing, since there is no connection."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


class AsyncJavascriptFetchTransport(JavascriptFetchTransport):
    """Stands in for httpx2's default async transport."""

    async def handle_async_request(self, request: object) -> NoReturn:
        """Stop the reader's code, and tell them why."""
        self.handle_request(request)

    async def aclose(self) -> None:
        """Do nothing, since there is no connection."""
