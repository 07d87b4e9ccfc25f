"""Finds the credentials that a run must keep out of its transcript, its state and its journal.

Most are in the run's arguments. But a client may fetch a new token for each request, so we also read the requests.
"""

from collections.abc import Mapping
from contextlib import aclosing, closing, suppress
from typing import Any

import httpx2
import openai
from openai._models import FinalRequestOptions

from ..transcript.secrets import find_credentials
from ..wire.json_values import Json
from .endpoints import AsyncClient, BlockingClient, Route, Target, endpoints_of
from .options import without_omitted
from .state import State

Headers = Mapping[str, Any] | None


def credentials_in_arguments(target: Target, keywords: Json) -> set[str]:
    """Return the credentials that the clients and the keywords hold, as far as is known before a request is sent."""
    extra_headers = without_omitted(keywords.get("extra_headers") or {})
    extra_query = without_omitted(keywords.get("extra_query") or {})
    body: Json = {
        name: value for name, value in keywords.items() if isinstance(value, Mapping) and not name.startswith("extra_")
    }
    body |= keywords.get("extra_body") or {}
    body["tools"] = [tool for tool in keywords["tools"] if isinstance(tool, dict)]

    found = find_credentials([], body=body)
    for endpoint in endpoints_of(target):
        client = endpoint.client
        headers = {"api-key": client.api_key, **without_omitted(client.default_headers), **extra_headers}
        query = {name: str(value) for name, value in {**client.default_query, **extra_query}.items()}
        url = httpx2.URL(client.base_url).copy_merge_params(query)
        found |= find_credentials([(name, str(value)) for name, value in headers.items()], str(url))
    return found


def credentials_in_request(sent: httpx2.Request) -> set[str]:
    """Return the credentials in the headers and the URL of a request that was sent."""
    return find_credentials(sent.headers.multi_items(), str(sent.url))


def credentials_in_failed_request(error: Exception) -> set[str]:
    """Return the credentials of the request that raised this error."""
    errors: list[Any] = [error]
    if isinstance(error, openai.APIError):
        # `openai` removes the key from `error.request`. The HTTP error that it was handling has the whole request.
        errors.append(error.__context__)

    found: set[str] = set()
    for each in errors:
        with suppress(AttributeError, RuntimeError):  # not every error knows its request
            found |= credentials_in_request(each.request)
    return found


def credentials_of_next_request(client: object, extra_headers: Headers) -> set[str]:
    """Return the credentials that a client would send now. Nothing is sent.

    Clients keep or fetch their credentials in many ways, so we let the client build a request. That takes private
    methods of `openai`. If the client cannot fetch its token, this raises its error.
    """
    if not isinstance(client, BlockingClient):
        return set()
    request = client._build_request(client._prepare_options(_empty_request(extra_headers)))
    client._prepare_request(request)
    found = credentials_in_request(request)
    if auth := client._client.auth:  # the HTTP client's own `auth`. Its first step adds the credentials
        with closing(auth.sync_auth_flow(request)) as flow:
            found |= credentials_in_request(next(flow))
    return found


async def credentials_of_next_request_async(client: object, extra_headers: Headers) -> set[str]:
    """Do as `credentials_of_next_request` does, for an async client."""
    if not isinstance(client, AsyncClient):
        return set()
    request = client._build_request(await client._prepare_options(_empty_request(extra_headers)))
    await client._prepare_request(request)
    found = credentials_in_request(request)
    if auth := client._client.auth:
        async with aclosing(auth.async_auth_flow(request)) as flow:
            found |= credentials_in_request(await anext(flow))
    return found


def client_that_answered(target: Target, state: State) -> object:
    """Return the client that has answered the run. Return None if none has, since no tool can run then."""
    if state.home is None:
        return None
    return Route(target, state.home.model, state.home).current.client


def _empty_request(extra_headers: Headers) -> FinalRequestOptions:
    # A client refuses to build a request without a credential, and `extra_headers` may hold the only one.
    headers = extra_headers or {}
    return FinalRequestOptions.construct(method="post", url="/responses", json_data={}, headers=headers)
