"""Which of several endpoints a request goes to. The first that answers keeps the conversation."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import openai

from ..transcript.secrets import clean_error
from ..wire.caching import cached_property
from ..wire.errors import EndpointsFailedError, NoEndpointError
from ..wire.json_values import Json
from ..wire.tools import HOSTED_TOOL_TYPE

# These are `openai.OpenAI` and `openai.AsyncOpenAI`. Tests often patch those two names, which would break `isinstance`.
BlockingClient = openai.Client
AsyncClient = openai.AsyncClient
Client = BlockingClient | AsyncClient
FEATURES = ("tools", "tool_choice", "parallel_tool_calls", HOSTED_TOOL_TYPE)


@dataclass(frozen=True)
class Endpoint:
    """One of several clients that a run may use, with its model and what it supports."""

    client: Client
    """The `openai` client that sends the requests."""
    model: str | None = None
    """The model to use with this client. It overrides the `model` given to `run`."""
    supports: Collection[str] | None = None
    """Any of `tools`, `tool_choice`, `parallel_tool_calls` and `programmatic_tool_calling`. None means all four."""

    def __post_init__(self) -> None:
        if not isinstance(self.client, Client):
            raise TypeError(f"expected an openai client or an Endpoint, not {type(self.client).__name__}")
        if self.supports is not None and (isinstance(self.supports, str) or set(self.supports) - set(FEATURES)):
            raise ValueError(f"supports: expected a list of some of {', '.join(FEATURES)}, not {self.supports!r}")

    def lacks(self, feature: str) -> bool:
        """Tell whether `supports` leaves this feature out."""
        return self.supports is not None and feature not in self.supports

    def __str__(self) -> str:
        """Return the model and the host. The rest of the URL is left out, since it may hold a credential."""
        url = self.client.base_url
        return f"{self.model} at {url.host}{f':{url.port}' if url.port else ''}"

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model, host, port and path. A state uses it to find its endpoint without storing the URL."""
        return hashlib.sha256(f"{self}{self.client.base_url.path}".encode()).hexdigest()[:16]


Target = Client | Endpoint | Sequence[Client | Endpoint]


class ChosenEndpoint(NamedTuple):
    """The endpoint that answered a run, as a state names it. A URL may hold a credential, so it is not stored."""

    position: int
    """Its place in the user's list."""
    fingerprint: str
    model: str


def endpoints_of(target: Target) -> list[Endpoint]:
    """Return what the user gave as `client` as a list of endpoints."""
    given = target if isinstance(target, Sequence) else [target]
    return [each if isinstance(each, Endpoint) else Endpoint(each) for each in given]


def needs(request: Json, require_parameters: bool) -> list[str]:
    """Return the features that an endpoint must support to get this request."""
    tools = request.get("tools") or ()
    needed = [HOSTED_TOOL_TYPE] if any(each.get("type") == HOSTED_TOOL_TYPE for each in tools) else []
    if require_parameters and tools:
        choice = request.get("tool_choice")
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
            choice = (choice.get("allowed_tools") or choice).get("mode")
        needed += ["tools"] if choice in (None, "auto", "none") else ["tools", "tool_choice"]
    return needed


class Route:
    """The endpoints of one run, and which of them it is using."""

    def __init__(self, target: Target, model: str | None, home: ChosenEndpoint | None) -> None:
        self._is_list = isinstance(target, Sequence)
        self.endpoints = [replace(each, model=each.model or model) for each in endpoints_of(target)]
        if not self.endpoints:
            raise ValueError("the list of endpoints is empty")
        if not all(each.model for each in self.endpoints):
            raise TypeError("model: give one to the run, or to each Endpoint")
        self._reasons: dict[int, str] = {}
        self._errors: list[Exception] = []
        self._index, self._has_answered = 0, False
        if home:
            self._index, self._has_answered = self._find(home), True

    def _find(self, home: ChosenEndpoint) -> int:
        found = [
            at for at, each in enumerate(self.endpoints) if each.fingerprint == home.fingerprint or not self._is_list
        ]
        if not found:
            raise NoEndpointError(
                f"this run belongs to the endpoint that answered it, number {home.position + 1} with the model "
                f"{home.model}, which is not in the list. If its address has changed, pass it alone and not in a list"
            )
        return home.position if home.position in found else found[0]

    @property
    def current(self) -> Endpoint:
        """The endpoint that was chosen last."""
        return self.endpoints[self._index]

    @property
    def home(self) -> ChosenEndpoint:
        """How a state names the current endpoint."""
        return ChosenEndpoint(self._index, self.current.fingerprint, str(self.current.model))

    def choose(self, request: Json, require_parameters: bool) -> Endpoint:
        """Return the endpoint for a request: the one that has answered, or else the first that may still work."""
        if self._has_answered:
            return self.current
        needed = needs(request, require_parameters)
        for at, endpoint in enumerate(self.endpoints):
            if lacking := [each for each in needed if endpoint.lacks(each)]:
                self._reasons[at] = f"does not support {' or '.join(lacking)}"
            elif at not in self._reasons:
                self._index = at
                return endpoint
        reasons = "".join(f"\n  {at + 1}. {each}: {self._reasons[at]}" for at, each in enumerate(self.endpoints))
        if not self._errors:
            raise NoEndpointError(f"no endpoint is eligible:{reasons}")
        error = EndpointsFailedError(f"every eligible endpoint failed:{reasons}")
        error.errors = self._errors
        raise error from None  # the causes are in `errors`, and their own messages may quote a key

    def answered(self) -> None:
        """Note that the current endpoint has answered, so that the rest of the run stays with it."""
        self._has_answered = True

    @property
    def can_try_another(self) -> bool:
        """Whether a failure leads to the next endpoint. Once one has answered, only it can continue the run."""
        return self._is_list and not self._has_answered

    def record_failure(self, error: Exception, secrets: Collection[str]) -> None:
        """Note that the current endpoint failed, so that it is not chosen again."""
        self._reasons[self._index] = clean_error(f"{type(error).__name__}: {error}", secrets)[:500]
        self._errors.append(error)
