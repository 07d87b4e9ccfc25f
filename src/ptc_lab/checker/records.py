"""What the checker remembers about each exchange and each program while it reads a transcript."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..contract import SentResponse, Violation
from ..transcript import Source
from ..wire.json_values import Json
from ..wire.kinds import CALL_TYPES, final_messages, format_call, pending_items

_RETRYABLE_CLIENT_ERRORS = (408, 409, 429)


class RequestOutline(NamedTuple):
    """What we keep of a request with no known parent. It may start a conversation, or continue a damaged response."""

    user_messages: list[int]
    """A hash of each of the user's messages."""
    item_count: int
    """The number of items, without system and developer messages."""
    stored_history_id: str | None
    """Its `previous_response_id`, or the id of its `conversation`."""


@dataclass(eq=False, slots=True)
class ExchangeRecord:
    """The facts about one exchange. The request itself is not kept, because requests are most of a transcript."""

    position: int
    """The number of the exchange, counted from 1 over all files."""
    source: Source
    conversation: int
    """Identifies its conversation: the position of that conversation's first exchange."""
    started_at: float | None = None
    """The Unix time at which the request was sent, if the transcript has it."""
    ended_at: float | None = None
    """The Unix time at which the response ended, if the transcript has it."""

    # How it relates to other exchanges.

    parent: "ExchangeRecord | None" = None
    """The exchange whose response this request continues."""
    is_continued: bool = False
    """Whether a later request continues this response."""
    was_sent_again: bool = False
    """Whether a later request was sent from the same point of the same conversation. See `request_keys.py`."""
    has_later_success: bool = False
    """Whether a later request from the same point succeeded. To judge a failure, use `has_successful_retry`."""
    retry_count: int = 0
    """Which of the `openai` package's own retries this request is. It is 0 for a first attempt, or if not known."""
    attempts: "list[ExchangeRecord]" = field(default_factory=list)
    """All attempts at this request, including this one. They all hold the same list object.

    The list is empty if the request was not recorded.
    """
    waiting_programs: "dict[str, ProgramRecord]" = field(default_factory=dict)
    """By call_id, the programs of this branch of the conversation that have not ended after this exchange."""

    # The request.

    violations: list[Violation] = field(default_factory=list)
    """The rules that the request breaks. A dropped item or field is listed only for the first request that drops it."""
    error_labels: list[str] = field(default_factory=list)
    """Every error of the request in a few words, such as "lacks caller". This includes errors seen before."""
    dropped_programs: set[str | None] = field(default_factory=set)
    """The call_id of each program that the request should have sent back, but did not."""
    unmatched_calls: list[str] = field(default_factory=list)
    """The calls in the request that no known response made, each as `name(arguments)`."""
    unmatched_texts: list[str] = field(default_factory=list)
    """The text of each message in the request that no known response sent, including the user's messages.

    This and `task` are kept only if the response starts a program. They show whether two programs have the same task.
    """
    task: str = ""
    """The user's last message."""
    outline: RequestOutline | None = None
    """Set only if the request has no known parent."""
    end_user: str = ""
    """The request's `safety_identifier` or `user`, if it has one."""
    outputs_hash: int = 0
    """A hash of the tool outputs with which the request resumes a program. A retry has the same ones."""
    may_be_new_run: bool = False
    """Whether the request only repeats one whose program was abandoned. It may be a restart, or a new run."""

    # The response.

    status: int = 200
    """The HTTP status."""
    is_accepted: bool = False
    """Whether the endpoint sent a response that is not a failure."""
    response: SentResponse | None = None
    """None if the response is missing, damaged, queued or a failure, or if it never reached the client."""
    is_lost: bool = False
    """Whether a retry shows that the response never reached the client."""
    is_queued: bool = False
    """Whether the response is a background one, whose output the client has to fetch later."""
    failure: str | None = None
    """Why the request failed, if it did."""
    asks_for_replay: bool = False
    """Whether the failure is only a WebSocket's way to ask for the whole history, or for a new connection."""
    damage: str | None = None
    """Why the recording of this exchange is not whole, if it is not."""
    ids_to_continue: tuple[str, ...] = ()
    """Of a damaged response, the ids by which a request can continue it: its own, and that of its `conversation`."""
    cut_short_reason: str | None = None
    """Why the response was cut short, if it was. `response` is still set, because a client may continue from it."""

    @property
    def output(self) -> list[Json]:
        """Return the items of the response, or an empty list if there is no response."""
        if self.response is None:
            return []
        return self.response.output

    @property
    def has_retryable_status(self) -> bool:
        """Return False for a 4xx status that clients do not retry. Return True for any other, including 200."""
        is_client_error = 400 <= self.status < 500
        return not is_client_error or self.status in _RETRYABLE_CLIENT_ERRORS

    @property
    def needs_follow_up(self) -> bool:
        """Tell whether the response has neither a call nor a final message, so that a follow-up must come next.

        A follow-up is a request that adds no input, and only asks the model to go on. The repair sends it for an agent.
        """
        return self.response is not None and not final_messages(self.output) and not pending_items(self.output)

    @property
    def agent_continued(self) -> bool:
        """Tell whether a later request proves that the agent received this response. A follow-up does not prove it."""
        return self.is_continued and not self.needs_follow_up

    def copies(self) -> "list[ExchangeRecord]":
        """Return the other attempts at this request whose response has the very same items, ids included."""
        return [attempt for attempt in self.attempts if attempt is not self and attempt.output == self.output]

    def calls(self) -> list[str]:
        """Return the calls in the response, each as `name(arguments)`. In this form, calls compare without ids."""
        return [format_call(item) for item in self.output if item.get("type") in CALL_TYPES]


@dataclass(eq=False, slots=True)
class ProgramRecord:
    """The start and the end of one program."""

    call_id: str
    start: ExchangeRecord
    """The exchange in which the program is first seen."""
    end: ExchangeRecord | None = None
    """The exchange in which its `program_output` is seen. None if the program never ended."""
    program_output: Json | None = None

    @property
    def is_completed(self) -> bool:
        """Tell whether the program ended with the status `completed`."""
        return self.program_output is not None and self.program_output.get("status") == "completed"
