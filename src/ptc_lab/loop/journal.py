"""Makes sure that a call of a resumed run runs once, however often the same state is resumed.

A call is claimed in the journal before it runs, and its outcome is kept there afterwards. Whoever comes second, as
after a double click on Approve, waits for that outcome and uses it.

Each resume then sends its own request, and the model may return other calls. So before it runs a response's calls, a
resume stores a hash of them. If an earlier resume stored a different hash, it raises ResumeConflictError. If the user
gave two resumes different decisions or answers, those are two separate runs from the next response on.

A resume may crash while its calls run. So it writes a sign of life every second. If those stop, the outcome is unknown,
and the call is not run again.
"""

import json
import secrets
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from ..assets import IN_BROWSER
from ..repair.encoding import digest
from ..repair.migration import entries_from_version_1
from ..store import Entry, Location, Store, StoreError, open_store
from ..store.sqlite import SqliteStore
from ..transcript.markers import originals_of, replace_in_texts, with_markers
from ..wire.errors import ResumeConflictError
from ..wire.json_values import Json, is_json, loads
from ..wire.sdk_objects import without
from .calls import name_and_arguments
from .dispatch import Job
from .outcomes import Outcome, denied, failed, interrupted, log, reused
from .results import Failure
from .state import State

HEARTBEAT_SECONDS = 1.0
SILENT_HEARTBEATS = 4
"""After this many heartbeats have failed to come, the claim's owner counts as crashed."""
POLL_SECONDS = 0.02
MEMORY_BYTES = 32 * 2**20

MCP_CONFLICT = (
    "this state was resumed before, and the endpoint may have run MCP calls for that resume. It could do that work "
    "again, so this request was not sent. Go on from the first resume's result, or from its error's state. If its "
    "process died, and the calls did not run or are safe to repeat, resume this error's state with "
    "allow_mcp_repeats=True"
)
SHARED_NAME_CONFLICT = (
    "an identical state was resumed before, so nothing ran. States of version 1 have no unique id, so two runs can "
    "look the same. If you resumed this run before, use that result. Otherwise, pass `journal=` with a new file"
)

OTHER_JOURNAL = (
    "this is not the journal that the run used, or it has lost its entries: it was emptied, or the state is about 30 "
    "days old. It cannot show whether this state was resumed before, so no more calls ran. Pass the run's own "
    "journal. If that is gone, and you know that the calls have not run, resume with allow_new_journal=True"
)

SecretFinder = Callable[[object], set[str]]
"""Returns the credentials that a call's result may quote."""

_memory_stores: dict[str, Store] = {}
"""Holds the default journal's store, from its first use on."""


class Batch(NamedTuple):
    """The calls of one response, as the journal knows them."""

    key: str
    content: str
    """A hash of the calls' names and arguments. Their ids are no part of it: each resume gets its own response."""


def batch_of(state: State) -> Batch:
    """Return the journal's key and hash for the calls of the last response."""
    calls = [[name, _canonical_json(arguments)] for name, arguments in map(name_and_arguments, state.calls)]
    return Batch(f"journal:{state.journal_position}:batch", digest(calls))


def _canonical_json(value: object) -> str:
    """Write a value, or the JSON object or array in a text, so that spacing and key order make no difference."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")) and is_json(value):
        value = loads(value)
    return json.dumps(value, sort_keys=True, default=repr)


def key_of_call(state: State, index: int) -> str:
    """Return the journal's key for the call at this index in `state.calls`."""
    return f"journal:{state.journal_position}:{index}"


def key_of_mcp_request(state: State, *, follows_calls: bool) -> str:
    """Return the journal's key for the next request, if that can run MCP calls.

    Two requests in a row share a `journal_position` if no tool ran and the user decided nothing between them
    (`follows_calls=False`). We then add the number of responses, so that their keys differ.
    """
    place = "calls" if follows_calls else state.turns + state.resumes
    return f"journal:{state.journal_position}:mcp:{place}:{state.mcp_attempts}"


def next_position(state: State) -> str:
    """Return the run's position in the journal once the state's calls all have their outputs."""
    if not state.started and not state.from_user:
        return state.journal_position  # nothing has happened that a second resume could repeat
    from_user = []
    for index in sorted(state.from_user):
        fields = without(state.outputs[index], "id", "call_id", "caller")
        from_user.append([index, {name: _canonical_json(fields[name]) for name in sorted(fields)}])
    return digest(state.journal_position, from_user)


def open_journal(location: Location, secrets_in: SecretFinder) -> "Journal":
    """Open the journal in a SQLite file or in Redis, or else the one in this process's memory. This blocks.

    `secrets_in` gives the credentials that must not be written to a file or to Redis.
    """
    if location is not None:
        return Journal(open_store(location, upgrade=entries_from_version_1), secrets_in)
    if not _memory_stores:
        # If two threads get here, `setdefault` lets one win. A lock could be left held in a forked process.
        _memory_stores.setdefault("default", SqliteStore.in_memory(MEMORY_BYTES))
    return Journal(_memory_stores["default"], secrets_in=lambda result: set())


class Journal:
    """The journal as one call to `resume` uses it. Its methods block, and may be called from several threads."""

    def __init__(self, store: Store, secrets_in: SecretFinder) -> None:
        self._store = store
        self._secrets_in = secrets_in
        self._our_name = secrets.token_hex(16)
        self._lock = threading.Lock()
        self._running_calls = 0
        self._has_heartbeat = False
        self._stamp: str | None = None

    def stamp(self) -> str:
        """Return a random identifier of this journal, for a state to keep.

        Entries expire after 30 days. A state's stamp is written before any of its claims, so while the stamp exists,
        none of them has expired. We make a new stamp each day, so that a new state gets at least 29 days.
        """
        day = time.strftime("%Y-%m-%d", time.gmtime())
        key = f"journal:stamp:{day}"
        if values := self._read(key):
            self._stamp = values[0].decode()
        else:
            self._stamp = f"{day} {self._our_name}"
            self._store.add(Entry(self._stamp.encode(), [key], pin=key, is_durable=True))
        return self._stamp

    def check_stamp(self, stamp: str) -> None:
        """Raise ResumeConflictError unless this journal made the stamp and still has it.

        A journal that has lost the stamp may have lost the claims of an earlier resume too.
        """
        day, _, _ = stamp.partition(" ")
        if stamp.encode() not in self._read(f"journal:stamp:{day}"):
            raise ResumeConflictError(OTHER_JOURNAL)

    def claim_batch(self, batch: Batch) -> None:
        """Raise ResumeConflictError if another resume has run different calls at this point of the run."""
        if self._stamp is not None:
            self.check_stamp(self._stamp)  # the journal may have been emptied while we waited for the model
        if not self._claim(batch.key, batch.content):
            raise ResumeConflictError(
                "this state was resumed before, and the model then asked for other calls than it does now. Running "
                "these too could do the work twice, so none of them ran. Go on from the first resume's result"
            )

    def claim_exclusively(self, key: str) -> bool:
        """Claim a key, and return whether it is ours. It is not if another resume has it."""
        return self._claim(key, self._our_name)

    def _claim(self, key: str, value: str) -> bool:
        """Write a value under a key, and return whether it equals the first that was written there."""
        self._store.add(Entry(value.encode(), [key], pin=key, is_durable=True))
        values = self._read(key)
        if not values:
            return True  # a full store has already dropped the value that we just wrote
        return values[0] == value.encode()

    def is_claimed(self, key: str) -> bool:
        """Tell whether any resume has called `claim_exclusively` with this key."""
        return bool(self._read(key))

    def run_once(self, job: Job, run: Callable[[], Outcome], is_abandoned: Callable[[], bool]) -> Outcome:
        """Return the outcome of `run`, or that of an earlier attempt at the same call.

        Raise StoreError if the call cannot be claimed, and then it has not run. `is_abandoned` tells whether nobody
        waits for the outcome any more.
        """
        key = str(job.journal_key)
        if job.was_started_before and not self._read(f"{key}:claims"):
            return _unknown_outcome(job)  # the journal has lost its entries, as Redis may in a restart
        if not job.is_denied:
            # The claim is pinned for an approved call, so a full store drops it last.
            pin = key if job.is_approved else None
            self._store.add(Entry(self._our_name.encode(), [f"{key}:claims"], pin=pin, is_durable=True))

        claims = self._read(f"{key}:claims")
        if not claims and job.is_denied:
            return denied(job.call)
        first_claimant = claims[0].decode() if claims else self._our_name
        if first_claimant != self._our_name:
            job.was_started_before = True  # the state must keep that, even if the journal fails while we wait
            return self._wait_for_outcome(job, first_claimant, is_abandoned)

        self._start_running()
        try:
            outcome = run()
            self._keep(key, outcome)
            return outcome
        finally:
            with self._lock:
                self._running_calls -= 1

    def _keep(self, key: str, outcome: Outcome) -> None:
        failure = outcome.failure
        kept = {"output": outcome.output["output"], "failure": failure and [failure.reason, failure.message]}
        kept, markers = with_markers(kept, self._secrets_in(kept))
        try:
            self._store.add(Entry(json.dumps(kept | {"markers": markers}).encode(), [f"{key}:outcome"]))
        except StoreError as error:
            log.error("A call ran, but its outcome is not in the journal: %s", error)

    def _wait_for_outcome(self, job: Job, claimant: str, is_abandoned: Callable[[], bool]) -> Outcome:
        heartbeats_seen = 0
        last_sign_of_life = time.monotonic()
        while True:
            if outcomes := self._read(f"{job.journal_key}:outcome"):
                kept = json.loads(outcomes[0])
                # We put the credentials back, so that a second resume sends the model the same result as the first.
                originals = originals_of(kept["markers"], self._secrets_in(kept["markers"]))
                return _kept_outcome(job, replace_in_texts(kept, originals))

            heartbeats = len(self._read(f"journal:{claimant}:heartbeats"))
            if heartbeats != heartbeats_seen:
                heartbeats_seen, last_sign_of_life = heartbeats, time.monotonic()
            if time.monotonic() - last_sign_of_life > SILENT_HEARTBEATS * HEARTBEAT_SECONDS:
                return _unknown_outcome(job)
            time.sleep(POLL_SECONDS)
            if is_abandoned():
                return interrupted(job.call)

    def _start_running(self) -> None:
        with self._lock:
            self._running_calls += 1
            if not self._has_heartbeat and not IN_BROWSER:  # Python in the browser has no threads
                self._has_heartbeat = True
                threading.Thread(target=self._send_heartbeats, name="ptc-lab journal", daemon=True).start()

    def _send_heartbeats(self) -> None:
        """Write a sign of life now and then, until none of our calls is running."""
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            with self._lock:
                if not self._running_calls:
                    self._has_heartbeat = False
                    return
            try:
                self._store.add(Entry(secrets.token_bytes(8), [f"journal:{self._our_name}:heartbeats"]))
            except StoreError as error:
                log.warning("The journal cannot be written: %s", error)

    def _read(self, key: str) -> list[bytes]:
        return self._store.find([key]).get(key, [])


def _unknown_outcome(job: Job) -> Outcome:
    message = (
        f"The outcome of {job.call.name} is unknown: it was started before, and may have taken effect. "
        "It was not run again."
    )
    log.warning("Call %s: %s", job.call.call_id, message)
    return failed(job.call, "unknown", message)


def _kept_outcome(job: Job, kept: Json) -> Outcome:
    """Return an outcome from the journal as the answer to this call, whose id may differ from the first attempt's."""
    call = job.call
    failure = None
    if kept["failure"] is not None:
        reason, message = kept["failure"]
        failure = Failure(call.call_id, call.name, reason, message)
    return reused(call, kept["output"], failure)
