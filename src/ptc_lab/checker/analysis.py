"""Read a transcript once, in order. Apply the contract's rules to each request, and keep a record of each exchange."""

from typing import NamedTuple

from ..contract import Ledger, Replay, SentResponse, Violation, find_violations, validation
from ..contract.deferred_tools import loaded_tools
from ..contract.losses import Loss
from ..transcript import Exchange, Source
from ..wire.errors import ParseError
from ..wire.failures import failure_reason, incomplete_reason
from ..wire.formats import format_of
from ..wire.json_values import Json
from ..wire.kinds import CALL_TYPES, final_messages, format_call, has_program, owning_program_id, text_of
from ..wire.websocket import asks_for_replay, is_socket_request, is_warm_up
from .records import ExchangeRecord, ProgramRecord, RequestOutline
from .request_keys import attempt_key, hash_of_last_outputs, point_key
from .retries import copy_retry_flags_to_follow_up, mark_retries
from .stream_versions import done_items


class _QueuedExchange(NamedTuple):
    """A background request whose output has not been fetched yet."""

    record: ExchangeRecord
    replay: Replay


class Analysis:
    """The records of all exchanges and programs of a transcript. Call `add_exchange` for each exchange, in order."""

    def __init__(self) -> None:
        self.exchanges: list[ExchangeRecord] = []
        self.programs: list[ProgramRecord] = []
        self.request_count = 0
        self.exchange_by_response: dict[SentResponse, ExchangeRecord] = {}
        self.attempts_by_request: dict[object, list[ExchangeRecord]] = {}

        self._ledger = Ledger()
        # By call_id. Each value is a list, because a recording that is replayed twice repeats its ids.
        self._running_programs: dict[str, list[ProgramRecord]] = {}
        # The requests that were sent from each point of a conversation. See `request_keys.py`.
        self._requests_by_point: dict[object, list[ExchangeRecord]] = {}
        # From a parent's conversation and a user to a new conversation. This keeps apart users who share a greeting.
        self._branches_by_user: dict[tuple[int, str], int] = {}
        # By response id.
        self._queued: dict[object, _QueuedExchange] = {}
        # The ids of the warm-ups that put no item on the server.
        self._empty_warm_ups: set[object] = set()
        self._seen_losses: set[object] = set()
        self._may_have_missed_items = False
        self._latest_tools: list[Json] = []

    def add_exchange(self, source: Source, exchange: Exchange) -> None:
        """Check the next exchange against all before it. Raises ParseError if it is malformed."""
        _raise_if_malformed(source, validation.exchange_problem(exchange))
        record = _new_record(exchange, source, position=len(self.exchanges) + 1)
        self.exchanges.append(record)
        self._update_gaps(record)

        if withheld := self._ledger.responses.get(exchange.get("withheld_response_id") or ""):
            self._move_refusal_to_request(record, self.exchange_by_response[withheld])
            return

        request = exchange.get("request")
        # The stand-in does not record a malformed request, but its refusal shows that there was one.
        if request is not None or record.status >= 400:
            self.request_count += 1

        replay = None
        if request is not None:
            replay = self._read_request(record, request)
        violations = []
        if replay is not None:
            violations = find_violations(replay)

        # Read the response only after applying the rules, so that they see only earlier responses. Read it before
        # recording the violations: if a rule predicted a restart but the program went on, that violation is dropped.
        if not record.failure and not record.damage:
            self._read_response(record, replay, exchange)
        elif record.failure and request is None:
            self._move_failure_to_queued_request(record, exchange.get("response") or {})
        for violation in violations:
            if not _is_disproved(violation, record):
                self._add_violation(record, violation)

    def mark_all_retries(self) -> None:
        """Mark each request that was sent again.

        Call this after all exchanges are added, because a slow attempt may be recorded after its retry.
        """
        for records in self._requests_by_point.values():
            mark_retries(records)
        for record in self.exchanges:
            copy_retry_flags_to_follow_up(record)

    def unlink_records(self) -> None:
        """Break the links between the records. Call this once the findings are built.

        Python frees a chain of objects by recursion. In a browser, a few thousand links overflow the stack.
        """
        for record in self.exchanges:
            record.parent = None
            record.attempts.clear()
            record.waiting_programs.clear()
        for response in self.exchange_by_response:
            response.parent = None

    def _update_gaps(self, record: ExchangeRecord) -> None:
        """Tell the ledger whether the API may have sent items that the transcript does not show."""
        # A failure with status 200 may be a stream that sent some items before it failed.
        if record.damage or (record.failure and record.status == 200):
            self._may_have_missed_items = True
        self._ledger.has_gaps = self._may_have_missed_items or bool(self._queued)

    def _read_request(self, record: ExchangeRecord, request: Json) -> Replay | None:
        """Match the request's items with what the API sent. Return None if it is malformed and the API refused it."""
        problem = validation.request_problem(request)
        if problem and record.status >= 400:
            return None  # the refusal is reported, and it says what was wrong
        _raise_if_malformed(record.source, problem)

        if request.get("previous_response_id") in self._empty_warm_ups:
            request = request | {"previous_response_id": None}  # so its `input` is the whole conversation
        replay = Replay(request, self._ledger)
        record.end_user = str(request.get("safety_identifier") or request.get("user") or "")
        self._link_to_parent(record, replay)
        self._group_with_earlier_requests(record, replay)
        record.attempts = self.attempts_by_request.setdefault(attempt_key(record, replay), [])
        record.attempts.append(record)
        if record.waiting_programs:
            record.outputs_hash = hash_of_last_outputs(replay.items)
        for index in replay.unmatched_indexes:
            item = replay.items[index]
            if item.get("type") in CALL_TYPES:
                record.unmatched_calls.append(format_call(item))
            elif item.get("type") == "program_output" and self._ledger.has_gaps:
                self._end_program(record, item)  # it ended in a response that the transcript does not show
        return replay

    def _link_to_parent(self, record: ExchangeRecord, replay: Replay) -> None:
        if replay.parent is None:
            record.outline = _outline(replay)
            return
        parent = self.exchange_by_response[replay.parent]
        if not parent.output and replay.replayed_responses:
            # A socket's warm-up has no output. The real parent is the latest response whose items are sent again.
            parent.is_continued = True
            parent = self.exchange_by_response[max(replay.replayed_responses, key=lambda response: response.depth)]
        if parent.is_continued and parent.needs_follow_up:
            # Two attempts may have got the very same response. Each then has a follow-up of its own.
            unused_copies = [copy for copy in parent.copies() if not copy.is_continued]
            parent = unused_copies[-1] if unused_copies else parent
        parent.is_continued = True
        record.parent = parent
        record.conversation = self._conversation_after(parent, record)
        record.waiting_programs = dict(parent.waiting_programs)

    def _conversation_after(self, parent: ExchangeRecord, record: ExchangeRecord) -> int:
        """Return a request's conversation. That is its parent's, unless another user starts the next turn."""
        if record.end_user == parent.end_user or not final_messages(parent.output):
            return parent.conversation
        return self._branches_by_user.setdefault((parent.conversation, record.end_user), record.position)

    def _group_with_earlier_requests(self, record: ExchangeRecord, replay: Replay) -> None:
        """Add a request to those that were sent from the same point. A retry joins the failed one's conversation."""
        same_point = self._requests_by_point.setdefault(point_key(record, replay), [])
        if same_point and same_point[-1].response is None:
            record.conversation = same_point[-1].conversation
        same_point.append(record)

    def _add_violation(self, record: ExchangeRecord, violation: Violation) -> None:
        rule, loss = violation
        severity = violation.severity(accepted=record.is_accepted)
        if severity == "error":
            label = loss.summary
            if label not in record.error_labels:
                record.error_labels.append(label)
        if rule.effect == "restart":
            record.dropped_programs.add(loss.program_id)

        # Every later request sends the same history, with the same loss in it. Only the first is worth reporting.
        key = (record.conversation, rule, severity, type(loss), loss.field, loss.item.get("type"), _item_key(loss))
        if key not in self._seen_losses:
            self._seen_losses.add(key)
            record.violations.append(violation)

    def _read_response(self, record: ExchangeRecord, replay: Replay | None, exchange: Exchange) -> None:
        """Add the exchange's response to the ledger, and note which programs it starts and ends."""
        body = exchange.get("response")
        if not body:
            return
        if body.get("status") in ("queued", "in_progress"):
            self._read_queued_response(record, replay, body)
            return
        api_format = format_of(body)
        _raise_if_malformed(record.source, validation.response_problem(body))

        response_id = body.get("id")
        if replay is None:
            # A response with no request was fetched by its id. It belongs to the request that queued it.
            if response_id in self._queued:
                record, replay = self._queued.pop(response_id)
            elif response_id in self._ledger.responses:
                return  # it was fetched before

        response = SentResponse(api_format.output(body), format=api_format, parent=replay.parent if replay else None)
        record.response = response
        record.cut_short_reason = incomplete_reason(body)
        self.exchange_by_response[response] = record

        events = exchange.get("events")
        if events:
            _raise_if_malformed(record.source, validation.events_problem(events))
            response.done_items = done_items(events, response.output)
        elif replay is None or replay.request.get("stream") or is_socket_request(replay.request):
            response.done_items = None  # it may have been streamed, and the events were not kept

        last_client_item = None
        if replay is not None:
            last_client_item = replay.last_client_item
            self._copy_request_settings(replay, response)
            if response_id and is_warm_up(replay.request) and replay.has_full_history and not replay.items:
                self._empty_warm_ups.add(response_id)
            if has_program(response.output):
                _remember_messages(record, replay)
        self._ledger.add(response, response_id, last_client_item)
        self._track_programs(record)

    def _read_queued_response(self, record: ExchangeRecord, replay: Replay | None, body: Json) -> None:
        record.is_queued = True
        if replay is None:
            return
        self._queued[str(body.get("id"))] = _QueuedExchange(record, replay)
        if not replay.request.get("background"):
            record.cut_short_reason = incomplete_reason(body)  # the client expected a finished response

    def _move_failure_to_queued_request(self, poll: ExchangeRecord, body: Json) -> None:
        """If a poll finds that a background response has failed, fail its request. That is what a client retries."""
        queued = self._queued.pop(str(body.get("id")), None)
        if queued is not None:
            queued.record.failure, poll.failure = poll.failure, None
            queued.record.is_accepted = False

    def _move_refusal_to_request(self, refusal: ExchangeRecord, withheld: ExchangeRecord) -> None:
        """Mark a request as failed, and forget its programs, because the repair withheld its response."""
        withheld.failure, refusal.failure = refusal.failure, None
        withheld.status = refusal.status
        withheld.is_accepted = False
        withheld.response = withheld.cut_short_reason = None
        self.programs = [program for program in self.programs if program.start is not withheld]

    def _copy_request_settings(self, replay: Replay, response: SentResponse) -> None:
        """Keep with a response those parts of its request that the rules need when they check a later request."""
        tools = replay.callable_tools + loaded_tools(response.output)
        # The tools rarely change. To save memory, responses share one list until they do.
        if tools != self._latest_tools:
            self._latest_tools = tools
        response.tools = self._latest_tools
        response.tool_loading_items = replay.tool_loading_items
        response.compaction = replay.compaction
        response.stored = replay.request.get("store") is not False

    def _track_programs(self, record: ExchangeRecord) -> None:
        for item in record.output:
            call_id = owning_program_id(item)
            if not call_id:
                continue
            # A recording may begin in the middle of a program. That program is first seen in a call's `caller`.
            if item.get("type") == "program" or call_id not in self._running_programs:
                self._start_program(record, call_id)
            if item.get("type") == "program_output":
                self._end_program(record, item)

    def _start_program(self, record: ExchangeRecord, call_id: str) -> None:
        program = ProgramRecord(call_id, start=record)
        self.programs.append(program)
        self._running_programs.setdefault(call_id, []).append(program)
        record.waiting_programs[call_id] = program

    def _end_program(self, record: ExchangeRecord, program_output: Json) -> None:
        call_id = program_output.get("call_id") or ""
        # Some gateways give every conversation a `call_0`, so we look in this one first.
        program = record.waiting_programs.pop(call_id, None) or self._pop_running_program(call_id)
        if program is not None and program.end is None:
            program.end = record
            program.program_output = program_output

    def _pop_running_program(self, call_id: str) -> ProgramRecord | None:
        """Return the latest program with this call_id that has not ended, in any conversation."""
        programs = self._running_programs.get(call_id, [])
        while programs:
            program = programs.pop()
            if program.end is None:
                return program
        return None


def _new_record(exchange: Exchange, source: Source, position: int) -> ExchangeRecord:
    """Return the record of an exchange, with its status and any failure. It starts as a conversation of its own."""
    record = ExchangeRecord(position, source, conversation=position)
    record.status = exchange.get("status") or 200
    record.damage = exchange.get("damage")
    if record.damage:
        record.ids_to_continue = _ids_to_continue(exchange)
    record.retry_count = exchange.get("retry_count") or 0
    record.started_at = exchange.get("started_at")
    record.ended_at = exchange.get("ended_at")

    body = exchange.get("response") or {}
    reported_failure = failure_reason(body)
    if record.status >= 300 or (reported_failure and not record.damage):
        cause = reported_failure or body.get("detail") or body.get("message")
        record.failure = str(cause or "no cause given")
        record.asks_for_replay = asks_for_replay(exchange.get("request") or {}, body)
    elif body or exchange.get("events"):
        record.is_accepted = True
    return record


def _outline(replay: Replay) -> RequestOutline:
    items = [item for item in replay.items if item.get("role") not in ("system", "developer")]
    user_messages = [hash(text_of(item.get("content"))) for item in items if item.get("role") == "user"]
    stored_history_id = replay.request.get("previous_response_id") or _conversation_id(replay.request)
    return RequestOutline(user_messages, len(items), stored_history_id)


def _ids_to_continue(exchange: Exchange) -> tuple[str, ...]:
    """Return the ids by which a request can continue a damaged response. Its own is in the stream's first event."""
    ids = []
    match exchange.get("events"):
        case [{"response": {"id": str(response_id)}}, *_]:
            ids.append(response_id)
    if conversation_id := _conversation_id(exchange.get("request") or {}):
        ids.append(conversation_id)
    return tuple(ids)


def _conversation_id(request: Json) -> str | None:
    match request.get("conversation"):
        case str(conversation_id) | {"id": str(conversation_id)}:
            return conversation_id or None
    return None


def _raise_if_malformed(source: Source, problem: str | None) -> None:
    if not problem:
        return
    if source.file:
        raise ParseError(f"{source.file}, exchange {source.number}: {problem}")
    raise ParseError(f"exchange {source.number}: {problem}")


def _is_disproved(violation: Violation, record: ExchangeRecord) -> bool:
    """Tell whether a rule only predicted a restart, and the response shows that the program went on."""
    rule, loss = violation
    if rule.effect != "restart" or rule.required_by_ptc or record.response is None:
        return False
    return loss.program_id in record.response.program_ids


def _item_key(loss: Loss) -> object:
    """Return a value that identifies the loss's item, and is the same in every request of its conversation."""
    item_id = loss.item.get("call_id") or loss.item.get("id")
    if item_id:
        return item_id
    if loss.response:
        return id(loss.item)  # the item is the ledger's copy, which every request is compared with
    return loss.index


def _remember_messages(record: ExchangeRecord, replay: Replay) -> None:
    """Keep the text of the request's unmatched messages, and the user's task."""
    for index in replay.unmatched_indexes:
        item = replay.items[index]
        role = item.get("role")
        if role not in ("user", "assistant"):
            continue
        text = text_of(item.get("content"))
        record.unmatched_texts.append(text)
        if role == "user":
            record.task = text
