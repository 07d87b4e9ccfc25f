"""Turn the records of a transcript into findings, and decide its outcome.

Most of the work is to report a problem under its cause. For example, a request drops a program, so a call's `caller`
names nothing, and the model starts over. That is one finding with two consequences.
"""

from collections.abc import Iterator

from ..contract import RULES, Rule, Violation, follows_from_dropped_program, rule_for_error_message
from ..contract.losses import item_label
from ..contract.rule import Severity
from ..transcript import Source
from ..transcript.secrets import hide_keys
from ..wire.errors import ParseError
from ..wire.json_values import Json
from ..wire.kinds import (
    calling_program_id,
    ends_agents_turn,
    final_messages,
    has_program,
    is_from_subagent,
    pending_items,
    standing_answer,
)
from .analysis import Analysis
from .damage import some_conversation_ends_at_damage
from .findings import Findings, Outcome
from .grouping import FindingGroups
from .records import ExchangeRecord
from .restarts import find_restarts, repeated_calls
from .retries import has_successful_retry

_MAX_CALLS_NAMED = 3
_MAX_FAILURE_LENGTH = 500
_MAX_REASON_LENGTH = 300


def build_findings(analysis: Analysis, *, no_program: bool) -> Findings:
    """Return the findings and the outcome of an analysed transcript. Raises ParseError if it has no request."""
    if analysis.request_count == 0:
        raise ParseError(_no_request_message(analysis))
    return _FindingsBuilder(analysis).build(no_program=no_program)


class _FindingsBuilder:
    """Reports each kind of problem, and keeps the facts that decide the outcome."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._groups = FindingGroups()
        self._restarts = find_restarts(analysis.exchanges)
        # For each conversation that lost a program, the rule under which it first did.
        self._program_loss_rules: dict[int, Rule] = {}
        self._has_failed_request = False
        self._has_incomplete_program = False
        self._stops_early = False

    def build(self, *, no_program: bool) -> Findings:
        """Report every problem, and return the findings. Call this once."""
        findings = Findings(self._analysis.request_count)
        for record in self._analysis.exchanges:
            self._report_exchange(record)
            if record.error_labels:
                findings.marks[record.position] = record.error_labels
        self._report_early_stops()
        self._report_incomplete_programs()

        findings.extend(self._groups.in_report_order())
        findings.restarts = self._restarts
        findings.fixed_from = self._start_of_fixed_run()
        findings.outcome = self._outcome()
        findings.ok = findings.outcome == "finished" or (no_program and findings.outcome == "no-program")
        return findings

    def _outcome(self) -> Outcome:
        """Return the first outcome that applies, from the worst to the best."""
        programs = self._analysis.programs
        if self._restarts:
            return "restarted"
        if self._has_failed_request:
            return "refused"
        if self._groups.conversations_with_errors:
            return "broken"
        has_no_response = not self._analysis.exchange_by_response
        if self._stops_early or has_no_response or any(program.end is None for program in programs):
            return "unfinished"
        if self._has_incomplete_program:
            return "incomplete"
        if not programs:
            return "no-program"
        return "finished"

    def _start_of_fixed_run(self) -> Source | None:
        """Return where the last program's conversation starts, if it completed and all errors are in earlier ones."""
        conversations_with_errors = self._groups.conversations_with_errors
        if not conversations_with_errors or not self._analysis.programs:
            return None
        last_program = self._analysis.programs[-1]
        conversation = last_program.start.conversation
        if not last_program.is_completed or conversation <= max(conversations_with_errors):
            return None
        first_exchange = self._analysis.exchanges[conversation - 1]
        return first_exchange.source

    def _report_exchange(self, record: ExchangeRecord) -> None:
        # A lost program goes first, so that the request's other losses can be listed as its consequences.
        for violation in sorted(record.violations, key=lambda violation: violation.rule.effect != "restart"):
            self._report_violation(record, violation)
        if record.damage:
            self._report_damage(record, record.damage)
        if record.failure:
            self._report_failure(record, record.failure)
        if record.cut_short_reason:
            self._report_cut_short(record, record.cut_short_reason)
        if record.position in self._restarts:
            self._report_restart(record)

    def _report_violation(self, record: ExchangeRecord, violation: Violation) -> None:
        rule, loss = violation
        cause = rule
        severity = violation.severity(accepted=record.is_accepted)
        if rule.effect == "restart":
            cause = self._program_loss_rules.setdefault(record.conversation, rule)
        elif _is_due_to_dropped_program(violation, record):
            cause = self._program_loss_rules.get(record.conversation, rule)
            severity = "error"

        sender = ""
        if loss.response:
            sender = _name_response(self._analysis.exchange_by_response[loss.response], seen_from=record)
        message = f"request {record.source.number} {loss.sentence(sender)}"
        if record.may_be_new_run and rule.effect == "restart":
            message += ", unless it begins a new run"

        finding = self._groups.add(record, cause, message, severity=severity)
        finding.add_repairs(rule)

    def _report_damage(self, record: ExchangeRecord, damage: str) -> None:
        reason = damage.removeprefix(f"{record.source.file}, ")  # a finding shows its file already
        self._groups.add(record, RULES["record-damaged"], f"exchange {record.source.number} is not whole: {reason}")

    def _report_failure(self, record: ExchangeRecord, failure: str) -> None:
        """Report a failed request.

        A failure whose message belongs to a rule is always an error. Any other is excused by a retry that succeeded:
        it is then a warning, or is not reported at all if its status is one that clients are meant to retry.
        """
        if record.asks_for_replay and record.was_sent_again:
            return  # this is how a WebSocket works, and the replay is checked like any other request
        severity: Severity = "error"
        rule = rule_for_error_message(failure)
        if rule is None:
            rule = RULES["request-failed"]
            if has_successful_retry(record):
                if record.has_retryable_status:
                    return
                severity = "warning"
        if severity == "error":
            self._has_failed_request = True

        # A refusal may follow from a dropped program. If its own rule has a finding already, it is listed there.
        cause = rule
        if record.dropped_programs and rule.required_by_ptc and not self._groups.has_finding(record, rule, severity):
            cause = self._program_loss_rules.get(record.conversation, rule)

        message = f"response {record.source.number} is an error"
        if record.status != 200:
            message += f" ({record.status})"
        if severity == "warning":
            message += ", but a retry succeeded"
        message += f": {hide_keys(failure)[:_MAX_FAILURE_LENGTH]}"
        finding = self._groups.add(record, cause, message, severity=severity, always_list=severity == "error")
        finding.add_repairs(rule)

    def _report_cut_short(self, record: ExchangeRecord, reason: str) -> None:
        """Report a response that was cut short. The run is unfinished, unless the client continued or retried."""
        if record.is_queued and record is not self._analysis.exchanges[-1]:
            return  # the traffic goes on, so the client must have fetched the output
        message = f"response {record.source.number} is not complete: {reason[:_MAX_REASON_LENGTH]}"
        self._groups.add(record, RULES["response-incomplete"], message)
        if not record.is_continued and not record.was_sent_again:
            self._stops_early = True

    def _report_restart(self, record: ExchangeRecord) -> None:
        calls = repeated_calls(record)
        message = f"response {record.source.number} starts over with a new program"
        if calls:
            message += f", and repeats {', '.join(calls[:_MAX_CALLS_NAMED])}"
        if len(calls) > _MAX_CALLS_NAMED:
            message += f" and {len(calls) - _MAX_CALLS_NAMED} more"

        cause = RULES["started-over"]
        if record.dropped_programs:
            cause = self._program_loss_rules.get(record.conversation, cause)

        # In a loop of restarts, the first one is always listed. The others may be only counted.
        follows_restart = record.parent is not None and record.parent.position in self._restarts
        finding = self._groups.add(record, cause, message, always_list=not follows_restart)
        finding.repeated_calls.extend(map(hide_keys, calls))

    def _report_early_stops(self) -> None:
        """Report each conversation that stops while the API waits for the client's next request."""
        rule = RULES["stopped-early"]
        explained = set(self._groups.conversations_with_errors)

        # Every stop is reported. Only one that leaves a program or its turn unfinished sets `_stops_early`.
        for record in self._analysis.exchanges:
            if not self._is_dead_end(record):
                continue
            item = _first_unanswered_call(record)
            if item is None:
                item = _result_without_final_message(record)
                if item is None:
                    self._report_missing_final_message(record)
                    continue
                self._stops_early = True
            elif any(map(_has_program_output, [record, *_earlier_in_turn(record)])):
                self._stops_early = True  # the program has ended, but its turn has not
            elif calling_program_id(item) and not self._stops_early:  # one stop is enough, and the search is slow
                # The program waits on this branch, even if it has ended on another.
                self._stops_early = not _repeats_continued_attempt(record)
            explained.add(record.conversation)
            message = f"no request follows the {item_label(item)} in response {record.source.number}"
            if record.was_sent_again and has_program(record.output):
                message += ". Its request was sent again, so the agent may never have received it"
            self._groups.add(record, rule, message)

        for program in self._analysis.programs:
            if program.end is None and program.start.conversation not in explained:
                message = f"no response ends the program {program.call_id} of response {program.start.source.number}"
                self._groups.add(program.start, rule, message)

        if some_conversation_ends_at_damage(self._analysis.exchanges):
            self._stops_early = True

    def _report_missing_final_message(self, last: ExchangeRecord) -> None:
        """Report a turn whose program has ended, but whose last response has neither a call nor a final message."""
        if final_messages(last.output) or pending_items(last.output) or _root_has_answered_before(last):
            return
        has_program_ended = any(_has_program_output(earlier) for earlier in _earlier_in_turn(last))
        if has_program_ended and not last.cut_short_reason:
            self._stops_early = True
            message = f"response {last.source.number} has no final message, and no request follows it"
            self._groups.add(last, RULES["stopped-early"], message)

    def _is_dead_end(self, record: ExchangeRecord) -> bool:
        """Tell whether the client left this response without continuing it. A restart is an error already."""
        if record.response is None or record.is_continued or record.position in self._restarts:
            return False
        if _is_copy_of_used_response(record):
            return False
        if not record.was_sent_again:
            return True
        # A client may ignore a response and send its request again. That is harmless, unless it abandons a program
        # that the response starts, or a branch of one.
        return has_program(record.output) or _is_abandoned_branch(record)

    def _report_incomplete_programs(self) -> None:
        """Report each program that ended incomplete, unless a later one in its conversation completed."""
        recovered_conversations: set[int] = set()
        for program in reversed(self._analysis.programs):
            end = program.end
            if end is None or program.program_output is None:
                continue
            if program.is_completed:
                recovered_conversations.add(end.conversation)
            elif end.conversation not in recovered_conversations:
                self._has_incomplete_program = True
                result = hide_keys(str(program.program_output.get("result")))
                message = f"the program {program.call_id} ends incomplete in response {end.source.number}"
                self._groups.add(end, RULES["program-incomplete"], f"{message}: {result[:_MAX_REASON_LENGTH]}")


def _no_request_message(analysis: Analysis) -> str:
    message = "nothing to check: there is no request, so nothing shows what the client sent back"
    files = ", ".join(dict.fromkeys(record.source.file for record in analysis.exchanges))
    if files:
        return f"{files}: {message}"
    return message


def _name_response(record: ExchangeRecord, *, seen_from: ExchangeRecord) -> str:
    """Return a name such as "response 2". It includes the file, if `seen_from` is numbered in another file."""
    name = f"response {record.source.number}"
    are_numbered_together = record.source.loose and seen_from.source.loose
    if record.source.file == seen_from.source.file or are_numbered_together:
        return name
    return f"{name} of {record.source.file}"


def _is_due_to_dropped_program(violation: Violation, record: ExchangeRecord) -> bool:
    if not record.dropped_programs:
        return False
    # Reasoning is stranded when the item after it is gone, and here that item is the program.
    return follows_from_dropped_program(violation, record.dropped_programs) or violation.rule.id == "reasoning-stranded"


def _is_copy_of_used_response(record: ExchangeRecord) -> bool:
    """Tell whether the client continued from an identical response to the same request, inside a conversation."""
    if record.parent is None or has_program(record.output):
        return False
    return any(copy.is_continued for copy in record.copies())


def _is_abandoned_branch(record: ExchangeRecord) -> bool:
    """Tell whether this response is a branch at which a program still waits, and not just an attempt that was retried.

    That is so if the client answered the same call twice with different outputs, each answer led to different calls,
    and the client went on only with the other response.
    """
    if not any(calling_program_id(item) for item in pending_items(record.output)):
        return False
    other_branch_was_used = False
    for other in record.attempts:
        was_used = other.is_continued or bool(final_messages(other.output))
        if not was_used:
            continue
        if other.outputs_hash == record.outputs_hash or other.calls() == record.calls():
            return False  # that attempt took the place of this one
        other_branch_was_used = True
    return other_branch_was_used


def _repeats_continued_attempt(record: ExchangeRecord) -> bool:
    """Tell whether the client got the same calls from another attempt at this request, and answered those."""
    return any(attempt.is_continued and attempt.calls() == record.calls() for attempt in record.attempts)


def _first_unanswered_call(record: ExchangeRecord) -> Json | None:
    """Return the first item of the response that the client has to answer. An async call may stay unanswered."""
    for item in pending_items(record.output):
        if not item.get("async"):
            return item
    return None


def _result_without_final_message(record: ExchangeRecord) -> Json | None:
    """Return the response's first `program_output` or subagent's final message, if the root has not answered."""
    if final_messages(record.output):
        return None
    for item in record.output:
        is_program_output = item.get("type") == "program_output"
        if not is_from_subagent(item):
            if is_program_output:
                return item
        elif (is_program_output or ends_agents_turn(item)) and not _root_has_answered_before(record):
            return item
    return None


def _root_has_answered_before(record: ExchangeRecord) -> bool:
    """Tell whether the root agent gave its final message earlier in this turn, while a subagent waited for a tool."""
    turn = reversed([record, *_earlier_in_turn(record)])
    return standing_answer([item for exchange in turn for item in exchange.output]) is not None


def _earlier_in_turn(record: ExchangeRecord) -> Iterator[ExchangeRecord]:
    """Yield the exchanges of the same turn that come before this one, the latest first."""
    earlier = record.parent
    # Stop at the response that ended the previous turn. `final_messages` is empty for any that left a call pending.
    while earlier is not None and not final_messages(earlier.output):
        yield earlier
        earlier = earlier.parent


def _has_program_output(record: ExchangeRecord) -> bool:
    return any(item.get("type") == "program_output" for item in record.output)
