"""A run between two steps. Users store it, so a change of its fields needs a new VERSION and a migration."""

import hashlib
import json
import uuid
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from ..repair.identity import looks_random
from ..wire.errors import ParseError, describe_validation_error
from ..wire.json_values import Json
from .endpoints import ChosenEndpoint
from .results import Failure, Need, Usage

VERSION = 2
_KIND = "ptc-lab run"

Path = list[str | int]
"""The way to a value in the state's JSON, such as ["options", "extra_body", "client_secret"]."""


class EarlierCall(NamedTuple):
    """A call that has run in this run."""

    name: str
    arguments: str
    output_index: int
    """Where its output is in the history."""


class State(BaseModel):
    """All that a run needs to go on, except tools, functions and credentials."""

    kind: Literal["ptc-lab run"] = "ptc-lab run"
    version: int = VERSION
    journal_position: str
    """The prefix of the run's keys in the journal. It advances after each batch of calls. Two resumes of one state get
    the same value if the user's denials and answers match."""
    journal_stamp: str | None = None
    """A text by which a resume recognizes the file or Redis journal that the run has used. See `Journal.stamp`."""
    shared_name: str | None = None
    """A hash of a version 1 state that has no random id. Two users may have identical states of that kind, so only the
    first of them is allowed to resume."""
    mcp_attempts: int = 0
    """How many requests that could run MCP calls have failed. It is part of their key in the journal, so the user
    can decide again after a failure."""
    mcp_attempt_is_taken: bool = False
    """Whether another resume has claimed this attempt in the journal. That resume may have died since."""
    mcp_outcome_is_unknown: bool = False
    """Whether the last request may have run MCP calls whose results are not in this state."""

    options: Json = {}
    fields: Json
    """What each request holds beside the history and the tools."""
    had_tools: bool = False
    mcp_servers: list[str] = []
    """The labels of the MCP servers that were among the tools."""
    has_mcp_calls_without_approval: bool = False
    """Whether any MCP server of the run, wherever it was declared, has calls that need no approval."""
    needed_again: list[str] = []
    """The options that `resume` must be given, since a state cannot hold them."""
    removed: list[Path] = []
    """Where a field with a credential was removed."""
    markers: list[str] = []
    """The texts that stand for a credential wherever it occurred in some other text."""
    fingerprints: list[str] = []
    """The length and a hash of each credential that the run has had. See `fingerprints.py`."""
    home: ChosenEndpoint | None = None
    """The endpoint that has answered. It is None before the first response."""

    history: list[Json]
    items_on_server: int = 0
    """How many of the history's items the endpoint holds, so that a request need not carry them."""
    last_response_id: str | None = None
    """The response to continue from, in a run that continues by id."""
    earlier_calls: dict[str, list[EarlierCall]] = {}
    """By call id. Some endpoints reuse ids, so there may be several for each."""
    used_keys: set[str] = set()
    """The keys under which the user has approved, denied or answered earlier calls."""
    waiting_programs: list[str] = []
    text: str | None = None
    """The final message, once there is one."""

    calls: list[Json] = []
    """The items of the last response that await us. The next five fields name them by their index in this list."""
    pending: dict[int, Need] = {}
    """The calls that wait for the user."""
    decisions: dict[int, bool] = {}
    """True for each call that the user approved, and False for each that they denied."""
    started: dict[int, Literal["in a lasting journal", "not in a lasting journal"]] = {}
    """Each call that was started. A lasting journal is one in a file or in Redis."""
    from_user: set[int] = set()
    """The calls whose output is the user's answer or denial."""
    outputs: dict[int, Json] = {}
    mcp_results: list[Json] = []
    """The results of approved MCP calls, from a response that failed before the other approved calls had theirs."""

    failures: list[Json] = []
    turns: int = 0
    resumes: int = 0
    """How many responses only moved a program on. This has nothing to do with the function `resume`."""
    restarts: int = 0
    usage: Usage = Usage()


def load_state(text: str | bytes | None) -> State:
    """Read a state of any version. Raise ParseError for anything else."""
    if not isinstance(text, str | bytes):
        cause = f"This is a {type(text).__name__}"
        if text is None:
            cause = "This is None: the run has ended, or the error came before it began"
        raise ParseError(f"state: expected the string in result.state. {cause}")
    try:
        saved = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        raise ParseError(f"state: this is not whole JSON ({error})") from None
    if not isinstance(saved, dict) or saved.get("kind") != _KIND:
        raise ParseError("state: this is not the state of a run. Pass result.state as it is")

    if saved.get("version") == 1:
        saved = _from_version_1(saved)
    if saved.get("version") != VERSION:
        raise ParseError(f"state: it has version {saved.get('version')}, and this ptc-lab reads {VERSION}. Upgrade")
    try:
        state = State.model_validate(saved)
        for failure in state.failures:
            Failure(**failure)
    except ValidationError as error:
        raise ParseError(describe_validation_error(error, "state")) from None
    except TypeError:
        raise ParseError("state.failures: a field is missing or unknown") from None

    indexes = {*state.outputs, *state.pending, *state.decisions, *state.started, *state.from_user}
    if not indexes.issubset(range(len(state.calls))):
        raise ParseError("state.calls: an item is missing")
    return state


def _from_version_1(saved: Json) -> Json:
    renamed = {"held": "items_on_server", "asked": "calls", "answers": "outputs", "programs": "waiting_programs"}
    renamed["waiting"] = "pending"
    migrated = {renamed.get(name, name): value for name, value in saved.items()}
    if isinstance(saved.get("approved"), list):
        migrated["decisions"] = {str(index): True for index in saved["approved"]}
    if isinstance(saved.get("answers"), dict):
        migrated["started"] = dict.fromkeys(saved["answers"], "not in a lasting journal")
    # Version 1 has no position. The same state must get the same one each time, or the journal would not know it again.
    content = json.dumps([saved.get("fields"), saved.get("history")], sort_keys=True)
    name = hashlib.sha256(content.encode()).hexdigest()[:32]
    if _has_random_id(saved.get("history")):
        return migrated | {"version": 2, "journal_position": name}
    return migrated | {"version": 2, "journal_position": uuid.uuid4().hex, "shared_name": name}


def _has_random_id(value: object) -> bool:
    """Search a history's items, and the calls inside Chat messages, for an id that no other run will have."""
    if isinstance(value, list):
        return any(_has_random_id(item) for item in value)
    if not isinstance(value, dict):
        return False
    ids = [str(value.get("id")), str(value.get("call_id"))]
    return any(looks_random(each) for each in ids) or _has_random_id(value.get("tool_calls"))
