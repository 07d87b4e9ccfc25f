"""Which of several endpoints a request goes to. The first that answers keeps the conversation."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import openai

from ..transcript.secrets import clean_error
from ..wire.errors import EndpointsFailedError, NoEndpointError
from ..wire.tools import HOSTED
from ..wire.values import Json

Client = openai.OpenAI | openai.AsyncOpenAI
FEATURES = ("tools", "tool_choice", "parallel_tool_calls", HOSTED)


@dataclass(frozen=True)
class Endpoint:
    client: Client
    model: str | None = None
    """In place of the run's own."""
    supports: Collection[str] | None = None
    """Some of FEATURES. None stands for all."""

    def __post_init__(self) -> None:
        if not isinstance(self.client, Client):
            raise TypeError(f"expected an openai client or an Endpoint, not {type(self.client).__name__}")
        if self.supports is not None and (isinstance(self.supports, str) or set(self.supports) - set(FEATURES)):
            raise ValueError(f"supports: expected a list of some of {', '.join(FEATURES)}, not {self.supports!r}")

    def lacks(self, feature: str) -> bool:
        return self.supports is not None and feature not in self.supports

    def __str__(self) -> str:
        """A URL's user, path and query may hold a credential."""
        url = self.client.base_url
        return f"{self.model} at {url.host}{f':{url.port}' if url.port else ''}"

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self}{self.client.base_url.path}".encode()).hexdigest()[:16]


Target = Client | Endpoint | Sequence[Client | Endpoint]
Home = tuple[int, str, str]
"""The endpoint that answered: its place in the list, its fingerprint and its model."""


def endpoints_of(target: Target) -> list[Endpoint]:
    """Return what the user gave as `client` as a list of endpoints."""
    given = target if isinstance(target, Sequence) else [target]
    return [each if isinstance(each, Endpoint) else Endpoint(each) for each in given]


def needs(request: Json, require_parameters: bool) -> list[str]:
    tools = request.get("tools") or ()
    needed = [HOSTED] if any(each.get("type") == HOSTED for each in tools) else []
    if require_parameters and tools:
        choice = request.get("tool_choice")
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
            choice = (choice.get("allowed_tools") or choice).get("mode")
        needed += ["tools"] if choice in (None, "auto", "none") else ["tools", "tool_choice"]
    return needed


class Route:
    def __init__(self, target: Target, model: str | None, home: Home | None) -> None:
        self._is_list = isinstance(target, Sequence)
        self.endpoints = [replace(each, model=each.model or model) for each in endpoints_of(target)]
        if not self.endpoints:
            raise ValueError("the list of endpoints is empty")
        if not all(each.model for each in self.endpoints):
            raise TypeError("model: give one to the run, or to each Endpoint")
        self._reasons: dict[int, str] = {}
        self._errors: list[Exception] = []
        self._at, self._settled = 0, False
        if home:
            self._at, self._settled = self._find(home), True

    def _find(self, home: Home) -> int:
        found = [at for at, each in enumerate(self.endpoints) if each.fingerprint == home[1] or not self._is_list]
        if not found:
            raise NoEndpointError(
                f"this run belongs to the endpoint that answered it, number {home[0] + 1} with the model {home[2]}, "
                "which is not in the list. If its address has changed, pass it alone"
            )
        return home[0] if home[0] in found else found[0]

    @property
    def current(self) -> Endpoint:
        return self.endpoints[self._at]

    @property
    def home(self) -> Home:
        """How a state names the current endpoint."""
        return self._at, self.current.fingerprint, str(self.current.model)

    def choose(self, request: Json, require_parameters: bool) -> Endpoint:
        if self._settled:
            return self.current
        needed = needs(request, require_parameters)
        for at, endpoint in enumerate(self.endpoints):
            if lacking := [each for each in needed if endpoint.lacks(each)]:
                self._reasons[at] = f"does not support {' or '.join(lacking)}"
            elif at not in self._reasons:
                self._at = at
                return endpoint
        reasons = "".join(f"\n  {at + 1}. {each}: {self._reasons[at]}" for at, each in enumerate(self.endpoints))
        if not self._errors:
            raise NoEndpointError(f"no endpoint is eligible:{reasons}")
        error = EndpointsFailedError(f"every eligible endpoint failed:{reasons}")
        error.errors = self._errors
        raise error from self._errors[-1]

    def answered(self) -> None:
        self._settled = True

    def gives_up(self, error: Exception, secrets: Collection[str]) -> bool:
        """Note that the current endpoint failed. Return whether the run goes on without it."""
        if self._settled or not self._is_list:
            return False
        self._reasons[self._at] = clean_error(f"{type(error).__name__}: {error}", secrets)[:500]
        self._errors.append(error)
        return True
