"""What a conversation can ask its driver to do next."""

from collections.abc import Callable
from dataclasses import dataclass

from ..wire.json_values import Json
from ..wire.stream import StreamReader
from .dispatch import Job
from .endpoints import Endpoint
from .journal import Batch


@dataclass(frozen=True)
class SendRequest:
    """Send this request. Give its response to `receive`, or its failure to `request_failed`."""

    endpoint: Endpoint
    body: Json
    reader: StreamReader | None
    """Takes the events, if the response is streamed."""
    can_run_mcp_calls: bool
    """If so, the request must not be retried, since each copy that arrives could run the calls."""
    claim: "Claim | None" = None
    """If there is one, make it before the request is sent."""
    delay: float = 0.0
    """The seconds to wait first, if the request has just failed on a socket."""


@dataclass(frozen=True)
class Claim:
    """Claim this key in the journal, since only one resume may do what comes next."""

    key: str
    conclude: Callable[[bool], None]
    """Call this with True if this resume has won the claim. With False, it raises ResumeConflictError."""
    check_only: bool = False
    """If so, claim nothing. The key counts as ours if nobody has claimed it."""


@dataclass(frozen=True)
class RunTools:
    """Run these calls, and tell `call_starts` and `call_ended` about each."""

    jobs: list[Job]
    batch: Batch | None
    """In a resumed run, claim this in the journal first."""


@dataclass(frozen=True)
class Stop:
    """The run has its final message, or waits for the user. Ask the conversation for its `result`."""


Step = SendRequest | Claim | RunTools | Stop
