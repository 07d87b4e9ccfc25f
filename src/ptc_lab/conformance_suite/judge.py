"""Decide whether a case passed, from its traffic and from how the agent ended. If it failed, find the first cause."""

from collections.abc import Iterable
from dataclasses import replace

from ..checker import Finding, Findings, check
from ..repair.records import started_program_ids
from ..standin.api import MODEL
from ..transcript import Exchange, Source, Transcript
from ..transcript.secrets import hide_keys
from ..wire.formats import format_of
from ..wire.json_values import Json
from ..wire.kinds import calling_program_id, format_call, may_end_turn
from ..wire.tools import allows_caller
from ..wire.websocket import is_warm_up
from . import advice, reconnect
from .agents import AgentExit
from .cases import Case, tool_names
from .early_stops import hidden_early_stop
from .environment import removed_azure_variables
from .lost_history import lost_ending, lost_question
from .proxy import AgentSide
from .recording_standin import RecordingStandIn
from .repeats import find_repeats
from .tool_results import ToolResult, shortened, suggest_schemas, tool_results
from .traffic import (
    input_of,
    merge_warm_ups,
    program_calls,
    response_items,
)
from .verdict import CaseFailure, Verdict

MAX_RESULTS = 30


def judge_case(
    case: Case,
    api: RecordingStandIn,
    agent_exit: AgentExit,
    *,
    timeout: float,
    agent_side: AgentSide | None = None,
    expected_tasks: int | None = None,
) -> Verdict:
    """Return the verdict on one case.

    `agent_side` is given if the repair stood between the agent and `api`. `expected_tasks` is how many tasks the agent
    started in an earlier case, if one has run.
    """
    return _Judge(
        case, api, agent_exit, timeout=timeout, agent_side=agent_side, expected_tasks=expected_tasks
    ).verdict()


class _Judge:
    """Holds the evidence of one case. Each `_..._failure` method looks for one kind of failure in it."""

    def __init__(
        self,
        case: Case,
        api: RecordingStandIn,
        agent_exit: AgentExit,
        *,
        timeout: float,
        agent_side: AgentSide | None,
        expected_tasks: int | None,
    ) -> None:
        self.case = case
        self.api = api
        self.agent_exit = agent_exit
        self.timeout = timeout
        self.expected_tasks = expected_tasks
        self.exchanges = merge_warm_ups(api.exchanges)
        self.requests = [exchange["request"] for exchange in self.exchanges if exchange["request"]]
        self.program_calls = program_calls(*self.exchanges)
        self.is_repaired = agent_side is not None
        self.agent_side = agent_side or AgentSide(self.requests)
        self.after_drop = None if api.dropped_after is None else self.exchanges[api.dropped_after :]
        self.findings = self._check()
        self.repeats = find_repeats(self.agent_side.requests, self.program_calls)
        self.results = tool_results(case, self.exchanges, self.agent_side.requests)

    def verdict(self) -> Verdict:
        """Return the verdict on the case."""
        failure = self._failure()
        notes = self.api.notes + self._notes_on_results() + self._notes_on_socket() + self._notes_on_edited_turns()
        if failure is None:
            notes += self._notes_on_warnings()
        verdict = Verdict(
            name=self.case.name,
            outcome="finished",
            requests=len(self.exchanges),
            tasks=len(self.api.conversations.tasks),
            results=sorted(self.results, key=_is_usable)[:MAX_RESULTS],
            notes=[hide_keys(note) for note in dict.fromkeys(notes)],
            exit_code=self.agent_exit.exit_code,
            suggested_schemas=suggest_schemas(self.results),
        )
        if failure is None:
            return verdict

        failure = self._with_iteration_limit(failure)
        if self.after_drop is not None:
            failure = reconnect.explain_failure(failure, self.after_drop)
        finding = None
        has_own_cause = failure.outcome in ("bad-call", "no-answer", "disconnected")
        if self.findings.errors and not has_own_cause:
            finding = self.findings.errors[0]
        return replace(
            verdict,
            outcome=failure.outcome,
            cause=hide_keys(failure.cause),
            advice=failure.advice,
            finding=finding,
            repeated_calls=self._repeated_calls(),
            stderr="" if self.api.stop else self.agent_exit.stderr,  # it would only repeat the test's own refusal
            repair_may_help=self._repair_may_help(failure, finding),
        )

    def _notes_on_results(self) -> list[str]:
        """Point out each result that reached the program as text, though its schema promises data."""
        notes = []
        for result in self.results:
            tool = self.api.declared.get(result.tool_name, {})
            promised = (tool.get("output_schema") or {}).get("type")
            if promised in ("object", "array") and result.received and result.received.type == "string":
                notes.append(
                    f"The schema of {result.call} promises an {promised}, but the program received a string. "
                    "Any field that a real program reads from it is undefined. "
                    'To report a failure or a denial, send JSON such as {"error": "..."}.'
                )
        return notes

    def _notes_on_warnings(self) -> list[str]:
        """Name each mistake that the checker warns of. The stand-in accepts it, but the real API may not."""
        rules = [finding.rule for finding in self.findings if finding.severity == "warning"]
        rules = [rule for rule in rules if rule.id != "program-incomplete"]  # the case `failing` plans that
        return [f"{rule.mistake}. That does not fail the case. {rule.fixes[0]}" for rule in rules]

    def _notes_on_socket(self) -> list[str]:
        if self.agent_side.asked_for_socket and self.requests:
            return [advice.FELL_BACK_TO_HTTP]
        if self.after_drop and reconnect.continued_by_id(self.after_drop):
            return [reconnect.ID_WAS_STORED]
        return []

    def _notes_on_edited_turns(self) -> list[str]:
        return [advice.EDITED_FINISHED_TURN] if any(map(self._items_to_skip, self.requests)) else []

    def _items_to_skip(self, request: Json) -> int:
        """If a finished turn lacks its program, return the index after the last final message. Else return 0.

        The repair leaves a finished turn as it is if the agent has edited it. That loses no work, so it is no error.
        """
        if not self.is_repaired:
            return 0
        items = input_of(request)
        end = max((index + 1 for index, item in enumerate(items) if may_end_turn(item)), default=0)
        programs_sent = started_program_ids(items[:end])
        for item in items[:end]:
            call = self.program_calls.get(str(item.get("call_id")))
            if call is not None and calling_program_id(call) not in programs_sent:
                return end
        return 0

    def _check(self) -> Findings:
        """Run the checker, and return the findings on the conversation that went worst."""
        if not self.requests:
            return Findings()
        findings = self._check_exchanges(range(len(self.exchanges)))
        conversations = self.api.conversations.all()
        if not findings.errors or len(conversations) < 2:
            return findings

        # The checker takes a waiting program for an abandoned one, and may blame another user's request for it.
        # We know which conversation each exchange is in, so each is checked without the others.
        unassigned = set(range(len(self.exchanges)))
        for conversation in conversations:
            unassigned -= set(conversation.exchange_indexes)
        all_findings = []
        for conversation in conversations:
            exchange_indexes = sorted(unassigned.union(conversation.exchange_indexes))
            all_findings.append(self._check_exchanges(exchange_indexes))
        return max(all_findings, key=_severity)

    def _check_exchanges(self, indexes: Iterable[int]) -> Findings:
        """Run the checker on these exchanges.

        After the test closes the socket, the agent may try its old `previous_response_id`. We leave that request out.
        """
        exchanges = []
        sources = []
        for index in indexes:
            exchange = self.exchanges[index]
            is_after_drop = self.api.dropped_after is not None and index >= self.api.dropped_after
            if not (is_after_drop and reconnect.is_forgotten_id(exchange)):
                exchanges.append(self._for_checker(exchange))
                sources.append(Source("", index + 1))
        return check(Transcript(exchanges, sources))

    def _for_checker(self, exchange: Exchange) -> Exchange:
        """Return an exchange with the `input` that the checker should judge."""
        request = exchange["request"] or {}
        if is_warm_up(request) and request.get("input") is None:
            items = []  # a socket's warm-up may have no input, but the checker needs one
        elif "status" not in exchange and (end := self._items_to_skip(request)):
            items = input_of(request)[end:]
        else:
            return exchange
        return {**exchange, "request": {**request, "input": items}}

    def _failure(self) -> CaseFailure | None:
        """Return the first failure in an order that puts causes before what follows from them."""
        if self.api.stop:
            return self.api.stop.failure
        return (
            self._setup_failure()
            or self._contract_failure()
            or self._repeat_failure()
            or self._repair_failure()
            or self._connection_failure()
            or self._agent_failure()
            or self._program_failure()
            or lost_question(self.exchanges)
            or lost_ending(self.exchanges)
            or hidden_early_stop(self.exchanges, self.api.conversations, expected_tasks=self.expected_tasks)
            or self._result_failure()
            or self._no_socket_failure()
        )

    def _setup_failure(self) -> CaseFailure | None:
        """Return what keeps the case's program from running at all."""
        if self.requests and not any(format_of(request).supports_programs for request in self.requests):
            return CaseFailure(
                "chat-completions", "the agent uses Chat Completions, but only the Responses API has PTC"
            )
        if response_items("program", *self.exchanges) and not self._unexpected_program_results():
            return None
        if not any(_is_accepted_responses_request(exchange) for exchange in self.exchanges):
            return None  # the agent's tools are unknown

        declared = self.api.declared
        names = tool_names([self.case])
        missing = [name for name in names if name not in declared]
        if missing:
            available = ", ".join(list(declared)[:20]) or "none"
            cause = f"the agent declares no tool named {', '.join(missing)}; it has: {available}"
            return CaseFailure("tool-missing", cause)

        # The advice covers the other cases' tools too, so that one change is enough.
        all_names = dict.fromkeys(call.name for call in self.api.calls if call.name in declared)
        to_enable = [name for name in all_names if not allows_caller(declared[name], "programmatic")]
        direct_only = [name for name in names if name in to_enable]
        if not self.api.saw_hosted_tool:
            cause = 'the agent never enables PTC: no request has the tool {"type": "programmatic_tool_calling"}'
            return CaseFailure("no-program", cause, advice.enable_ptc(to_enable, needs_hosted_tool=True))
        if direct_only:
            cause = f'programs may not call {", ".join(direct_only)}, because its allowed_callers lacks "programmatic"'
            return CaseFailure("no-program", cause, advice.enable_ptc(to_enable, needs_hosted_tool=False))
        return None

    def _contract_failure(self) -> CaseFailure | None:
        if self.findings.outcome == "refused":
            return CaseFailure("refused", "the stand-in refused one of the agent's requests")
        if self.findings.errors:
            return CaseFailure("broken", "one of the agent's requests breaks a rule of PTC")
        return None

    def _repeat_failure(self) -> CaseFailure | None:
        if not self.repeats:
            return None
        for repeat in self.repeats:
            if repeat.is_certain:
                cause = f"the agent sent two outputs for the call {shortened(repeat.call)} in one request"
                return CaseFailure("repeated", cause)
        cause = (
            f"the agent sent two different outputs for the call {shortened(self.repeats[0].call)} while its program "
            "ran. It either ran the call again or replaced the first output, for example with a placeholder"
        )
        return CaseFailure("repeated", cause, advice.CHANGED_OUTPUT)

    def _repair_failure(self) -> CaseFailure | None:
        if not self.agent_side.refusals:
            return None
        reason = self.agent_side.refusals[0][:500].rstrip(".")
        return CaseFailure("refused", f"the repair refused one of the agent's requests: {reason}")

    def _connection_failure(self) -> CaseFailure | None:
        """Return why no request of the agent's became an exchange, if none did."""
        if self.requests:
            return None
        if self.agent_side.asked_for_socket:
            cause = "the repair refused the agent's WebSocket, with HTTP status 426"
            return CaseFailure("refused", cause, advice.INSTEAD_OF_REPAIR)
        if self.api.last_refusal:
            return CaseFailure(
                "refused", f"the stand-in could not serve any of the agent's requests. {self.api.last_refusal}"
            )
        failure = self._agent_failure() or CaseFailure("no-connection", "the agent ended")
        if self.agent_exit.hung:
            failure = failure._replace(advice=advice.SERVER)
        if self.api.listed_models:
            cause = f"{failure.cause}. It listed the models (there is only {MODEL}), but never asked for a response"
        else:
            cause = f"{failure.cause}, and no request from it reached the stand-in"
        return failure._replace(cause=cause)

    def _agent_failure(self) -> CaseFailure | None:
        if self.agent_exit.hung:
            return CaseFailure("hung", f"the agent was still running after {self.timeout:g} s")
        if self.agent_exit.crash:
            return CaseFailure("crashed", f"the agent {self.agent_exit.crash}", self._crash_advice())
        return None

    def _crash_advice(self) -> str:
        is_command = self.agent_exit.exit_code is not None  # a function keeps its environment
        removed = removed_azure_variables(self.agent_exit.stderr)
        if is_command and removed:
            return advice.removed_azure_variables(removed)
        if is_command and "EOFError: EOF when reading a line" in self.agent_exit.stderr:
            return advice.EMPTY_STANDARD_INPUT
        tasks = self.api.conversations.tasks
        if tasks and tasks[-1].is_finished:
            return advice.REJECTED_ANSWER
        return ""

    def _program_failure(self) -> CaseFailure | None:
        """Return a failure unless each program ended as planned, and the agent got each final message."""
        if not response_items("program", *self.exchanges):
            cause = "PTC is on, but the tool_choice of the agent's requests does not let the model write a program"
            return CaseFailure("no-program", cause, advice.TOOL_CHOICE)
        unexpected = self._unexpected_program_results()
        if unexpected:
            return CaseFailure("incomplete", f"the program failed: {unexpected[0][:300]}")
        all_finished = all(task.is_finished for task in self.api.conversations.tasks)
        if all_finished and self.findings.outcome in ("finished", "incomplete"):
            return None
        cause = "the agent stopped before the model's final message"
        for finding in self.findings:
            if finding.rule.id == "stopped-early":
                cause += f": {finding.message}"
                break
        if not all(task.is_finished for task in self.api.conversations.tasks[:-1]):
            cause += ". It then sent another task. If that was the same task in other words, its tools ran twice"
        return CaseFailure("unfinished", cause)

    def _result_failure(self) -> CaseFailure | None:
        for result in self.results:
            if result.is_unparsable:
                cause = f"the result of {result.call} looks like data, but it is not JSON, so no program can parse it"
                fix = advice.unparsable_result(result.conversion, on_socket=self.api.used_socket)
                return CaseFailure("unparsable", cause, fix)
        for result in self.results:
            if result.missing_field is not None:
                cause = f"the program read {result.missing_field!r} from the result of {result.call}, and got no value"
                return CaseFailure("field-missing", cause)
        return None

    def _no_socket_failure(self) -> CaseFailure | None:
        if self.case.drops_socket and self.after_drop is None:
            return CaseFailure("no-socket", "no program paused on a WebSocket, so the test had no socket to close")
        return None

    def _unexpected_program_results(self) -> list[str]:
        results = [item["result"] for item in response_items("program_output", *self.exchanges)]
        return [result for result in results if not self.case.ends_with(result)]

    def _with_iteration_limit(self, failure: CaseFailure) -> CaseFailure:
        """Add to a failure of the case `long` how far the agent got, if it gave up part of the way."""
        if self.case.name != "long":
            return failure
        # At their limit, frameworks return, raise, or take the tools away to force an answer.
        took_tools_away = any(finding.rule.id == "tools-omitted" for finding in self.findings)
        if failure.outcome not in ("unfinished", "crashed") and not took_tools_away:
            return failure
        calls = self.program_calls.values()
        for task in self.api.conversations.tasks:
            if task.is_finished and not took_tools_away:
                continue
            pauses = sum(calling_program_id(call) == task.program_id for call in calls)
            if pauses > 1:
                limit = f"It gave up at pause {pauses} of {len(self.case.calls)}, which looks like an iteration limit"
                return CaseFailure(failure.outcome, f"{failure.cause}. {limit}", advice.ITERATION_LIMIT)
        return failure

    def _repeated_calls(self) -> list[str]:
        calls = [repeat.call for repeat in self.repeats]
        stop = self.api.stop
        if stop and stop.failure.outcome in ("restarted", "repeated"):
            calls += [format_call(call) for call in program_calls(stop.withheld).values()]
        return [hide_keys(call) for call in calls]

    def _repair_may_help(self, failure: CaseFailure, finding: Finding | None) -> bool:
        """Tell whether the case might pass with `--repair`."""
        if failure.outcome == "repeated" or self.repeats:
            return False  # it would hide the second output, and the tool would still run twice
        if finding:
            return finding.is_repairable
        if failure.outcome == "no-program":
            return failure.advice != advice.TOOL_CHOICE  # the repair turns PTC on, but leaves tool_choice alone
        # After a response with only a program_output, the repair asks again on the agent's behalf.
        last = self.exchanges[-1:]
        return bool(response_items("program_output", *last)) and not response_items("message", *last)


def _is_accepted_responses_request(exchange: Exchange) -> bool:
    was_refused = "status" in exchange
    return not was_refused and format_of(exchange["request"]).supports_programs


def _severity(findings: Findings) -> tuple[bool, bool, bool]:
    """Return a sort key by which a restart is worst, then any other error, and then an unfinished run."""
    return bool(findings.restarts), bool(findings.errors), findings.outcome == "unfinished"


def _is_usable(result: ToolResult) -> bool:
    return not result.is_unparsable and result.missing_field is None
