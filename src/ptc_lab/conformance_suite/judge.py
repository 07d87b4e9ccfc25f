"""Find the one cause of a case's failure, from its traffic and the way that its agent ended."""

from dataclasses import replace

from ..checker import Finding, Findings, check
from ..standin.api import MODEL
from ..transcript import Exchange, Source, Transcript
from ..transcript.secrets import hide_keys
from ..wire.formats import format_of
from ..wire.kinds import calling_program, spelled
from ..wire.tools import allows
from .agents import Ending
from .cases import Case, tool_names
from .environment import removed_azure_variables
from .proxy import AgentSide
from .recording_standin import RecordingStandIn
from .repeats import find_repeats
from .tool_results import Conversion, ToolResult, shortened, tool_results
from .traffic import program_calls, response_items
from .verdict import ANSWER_ADVICE, Failure, Verdict

MAX_RESULTS = 30
_SERVER_ADVICE = (
    "If the command is a server, test a script that starts it, sends it one task and then exits, such as: "
    "sh -c 'python server.py & sleep 5; curl --fail http://127.0.0.1:8000/ask'. The server is stopped after each "
    "case. If the agent is only slow to start, raise the timeout."
)
_LIMIT_ADVICE = (
    "Each pause of a program takes one request, and most frameworks count each request as an iteration. Raise the "
    "limit (such as max_turns, max_iterations, request_limit or recursion_limit), or do not count the requests that "
    "only resume a program."
)
_CHANGED_OUTPUT_ADVICE = (
    "If the tool ran again, run each call once: the repair cannot stop a second run. If the agent shortens or masks "
    "old outputs, leave a program's outputs unchanged until it ends. The repair sends the first output in that case, "
    "but this test cannot tell the two apart, so it fails both."
)
_JSON_ADVICE = (
    "Return JSON text from the tool, whole: json.dumps(value), model_dump_json() for a pydantic model, or your "
    "language's equivalent."
)
_CONVERSION_ADVICE: dict[Conversion, str] = {
    "always": "Or let the repair convert this result: test again with --repair (in Python, repair=True).",
    "with-schema": "Or give the repair the result's schema, with which it converts this result: test again with "
    "--repair --programmatic NAME=SCHEMA.json (in Python, repair=True and programmatic={NAME: schema}).",
    "never": "The repair cannot convert this result, even with a schema.",
}
_AZURE_ADVICE = (
    "Point the agent's Azure client at the stand-in, with a dummy key, by testing a command such as: "
    "sh -c 'AZURE_OPENAI_ENDPOINT=$OPENAI_BASE_URL AZURE_OPENAI_API_KEY=dummy python my_agent.py'"
)


def judge(
    case: Case, api: RecordingStandIn, ending: Ending, *, timeout: float, agent_side: AgentSide | None = None
) -> Verdict:
    """Return the verdict on one case. `agent_side` is given if the repair stood between the agent and `api`."""
    return _Judge(case, api, ending, timeout=timeout, agent_side=agent_side).verdict()


class _Judge:
    def __init__(
        self, case: Case, api: RecordingStandIn, ending: Ending, *, timeout: float, agent_side: AgentSide | None
    ) -> None:
        self.case = case
        self.api = api
        self.ending = ending
        self.timeout = timeout
        self.exchanges = api.exchanges
        self.requests = [each["request"] for each in api.exchanges if each["request"]]
        self.agent_side = agent_side or AgentSide(self.requests)
        self.findings = self._check()
        self.repeats = find_repeats(self.agent_side.requests, program_calls(*self.exchanges))
        self.results = tool_results(case, self.exchanges, self.agent_side.requests)

    def verdict(self) -> Verdict:
        failure = self._failure()
        verdict = Verdict(
            name=self.case.name,
            outcome="finished",
            requests=len(self.exchanges),
            results=sorted(self.results, key=_is_usable)[:MAX_RESULTS],
            notes=[hide_keys(note) for note in self.api.notes + self._notes_on_results()],
            exit_code=self.ending.exit_code,
        )
        if failure is None:
            return verdict

        failure = self._with_iteration_limit(failure)
        stopped_at_setup = failure.outcome in ("bad-call", "no-answer")
        finding = None if stopped_at_setup else next(iter(self.findings.errors), None)
        return replace(
            verdict,
            outcome=failure.outcome,
            cause=hide_keys(failure.cause),
            advice=failure.advice,
            finding=finding,
            repeated_calls=self._repeated_calls(),
            stderr="" if self.api.stop else self.ending.stderr,  # the test's own refusal is no news
            repair_may_help=self._repair_may_help(failure, finding),
        )

    def _notes_on_results(self) -> list[str]:
        """Point out each result that reached the program as text, though its schema promises data."""
        notes = []
        for result in self.results:
            tool = self.api.declared.get(result.call.partition("(")[0], {})
            promised = (tool.get("output_schema") or {}).get("type")
            if promised in ("object", "array") and result.received and result.received.type == "string":
                notes.append(
                    f"The schema of {result.call} promises an {promised}, but the program received a string. "
                    "Any field that a real program reads from it is undefined."
                )
        return notes

    def _check(self) -> Findings:
        """Run the checker, and return the findings on the conversation that went worst."""
        if not self.requests:
            return Findings()
        findings = check(self.exchanges)
        conversations = self.api.conversations.all()
        if not findings.errors or len(conversations) < 2:
            return findings

        # The checker takes a waiting program for an abandoned one, and may blame another user's request for it.
        # We know which conversation each exchange is in, so each is checked without the others.
        unassigned = set(range(len(self.exchanges)))
        for conversation in conversations:
            unassigned -= set(conversation.positions)
        all_findings = []
        for conversation in conversations:
            positions = sorted(unassigned.union(conversation.positions))
            exchanges = [self.exchanges[position] for position in positions]
            sources = [Source("", position + 1) for position in positions]
            all_findings.append(check(Transcript(exchanges, sources)))
        return max(
            all_findings, key=lambda each: (bool(each.restarts), bool(each.errors), each.outcome == "unfinished")
        )

    def _failure(self) -> Failure | None:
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
            or self._result_failure()
        )

    def _setup_failure(self) -> Failure | None:
        """Return what keeps the case's program from running at all."""
        if self.requests and not any(format_of(request).supports_programs for request in self.requests):
            return Failure("chat-completions", "the agent speaks Chat Completions, and only the Responses API has PTC")
        if response_items("program", *self.exchanges) and not self._wrong_endings():
            return None
        if not any(_is_accepted_responses_request(each) for each in self.exchanges):
            return None  # the agent's tools are unknown

        declared = self.api.declared
        names = tool_names([self.case])
        missing = [name for name in names if name not in declared]
        if missing:
            has = ", ".join(list(declared)[:20]) or "none"
            return Failure("tool-missing", f"the agent declares no tool named {', '.join(missing)}; it has: {has}")
        if not self.api.saw_hosted_tool:
            cause = 'the agent never enables PTC: no request has the tool {"type": "programmatic_tool_calling"}'
            return Failure("no-program", cause)
        direct_only = [name for name in names if not allows(declared[name], "programmatic")]
        if direct_only:
            cause = f"the agent never enables PTC for {', '.join(direct_only)}: allowed_callers lacks programmatic"
            return Failure("no-program", cause)
        return None

    def _contract_failure(self) -> Failure | None:
        if self.findings.outcome == "refused":
            return Failure("refused", "the stand-in refused a request")
        if self.findings.errors:
            return Failure("broken", "a request breaks PTC's contract")
        return None

    def _repeat_failure(self) -> Failure | None:
        if not self.repeats:
            return None
        for repeat in self.repeats:
            if repeat.is_certain:
                return Failure("repeated", f"the agent answered the call {shortened(repeat.call)} twice in one request")
        cause = (
            f"the agent sent two different outputs for the call {shortened(self.repeats[0].call)} while its program "
            "ran. It either ran the call again or replaced the first output, for example with a placeholder"
        )
        return Failure("repeated", cause, _CHANGED_OUTPUT_ADVICE)

    def _repair_failure(self) -> Failure | None:
        if not self.agent_side.refusals:
            return None
        return Failure("refused", f"the repair refused a request: {self.agent_side.refusals[0][:500].rstrip('.')}")

    def _connection_failure(self) -> Failure | None:
        if self.requests:
            return None
        if self.api.last_refusal:
            return Failure("refused", f"no request could be served. {self.api.last_refusal}")
        failure = self._agent_failure() or Failure("no-connection", "the agent ended")
        advice = _SERVER_ADVICE if self.ending.hung else failure.advice
        if self.api.listed_models:
            cause = f"{failure.cause}. It listed the models, of which there is only {MODEL}, and asked for no response"
            return Failure(failure.outcome, cause, advice)
        return Failure(failure.outcome, f"{failure.cause}, and never reached the stand-in", advice)

    def _agent_failure(self) -> Failure | None:
        if self.ending.hung:
            return Failure("hung", f"the agent had not ended after {self.timeout:g} s")
        if self.ending.crash:
            return Failure("crashed", f"the agent {self.ending.crash}", self._crash_advice())
        return None

    def _crash_advice(self) -> str:
        is_command = self.ending.exit_code is not None  # a function keeps its environment
        removed = removed_azure_variables(self.ending.stderr)
        if is_command and removed:
            names = " and ".join(removed)
            return f"The test removes {names} from the environment, so that no request reaches Azure. {_AZURE_ADVICE}"
        tasks = self.api.conversations.tasks
        if tasks and tasks[-1].is_finished:
            return ANSWER_ADVICE
        return ""

    def _program_failure(self) -> Failure | None:
        if not response_items("program", *self.exchanges):
            return Failure("no-program", "no request let the model write a program: see its tool_choice")
        if wrong := self._wrong_endings():
            return Failure("incomplete", f"the program failed: {wrong[0][:300]}")
        all_finished = all(task.is_finished for task in self.api.conversations.tasks)
        if all_finished and self.findings.outcome in ("finished", "incomplete"):
            return None
        cause = "the agent stopped before the final message"
        for finding in self.findings:
            if finding.rule.id == "stopped-early":
                cause += f": {finding.message}"
                break
        if not all(task.is_finished for task in self.api.conversations.tasks[:-1]):
            cause += ". Another task followed. If that was the same task in other words, its calls ran twice"
        return Failure("unfinished", cause)

    def _result_failure(self) -> Failure | None:
        for result in self.results:
            if result.is_unparsable:
                cause = f"the result of {result.call} looks like data, but it is not JSON, so no program can parse it"
                return Failure("unparsable", cause, f"{_JSON_ADVICE} {_CONVERSION_ADVICE[result.conversion]}")
        for result in self.results:
            if result.missing_field is not None:
                cause = f"the program read {result.missing_field!r} from the result of {result.call}, and got no value"
                return Failure("field-missing", cause)
        return None

    def _wrong_endings(self) -> list[str]:
        results = [item["result"] for item in response_items("program_output", *self.exchanges)]
        return [result for result in results if not self.case.ends_with(result)]

    def _with_iteration_limit(self, failure: Failure) -> Failure:
        """Add to a failure of the case `long` how far the agent got, if it gave up part of the way."""
        if self.case.name != "long":
            return failure
        # At their limit, frameworks return, raise, or take the tools away to force an answer.
        took_tools_away = any(finding.rule.id == "tools-omitted" for finding in self.findings)
        if failure.outcome not in ("unfinished", "crashed") and not took_tools_away:
            return failure
        calls = program_calls(*self.exchanges).values()
        for task in self.api.conversations.tasks:
            if task.is_finished and not took_tools_away:
                continue
            pauses = sum(calling_program(call) == task.program_id for call in calls)
            if pauses > 1:
                limit = f"It gave up at pause {pauses} of {len(self.case.calls)}, which looks like an iteration limit"
                return Failure(failure.outcome, f"{failure.cause}. {limit}", _LIMIT_ADVICE)
        return failure

    def _repeated_calls(self) -> list[str]:
        calls = [repeat.call for repeat in self.repeats]
        stop = self.api.stop
        if stop and stop.failure.outcome == "restarted":
            calls += [spelled(call) for call in program_calls(stop.withheld).values()]
        return [hide_keys(call) for call in calls]

    def _repair_may_help(self, failure: Failure, finding: Finding | None) -> bool:
        if self.repeats:
            return False  # it would hide the second answer, and the tool would still run twice
        if finding:
            return finding.mendable
        if failure.outcome == "no-program":
            return True
        # After a response with only a program_output, the repair asks again on the agent's behalf.
        last = self.exchanges[-1:]
        return bool(response_items("program_output", *last)) and not response_items("message", *last)


def _is_accepted_responses_request(exchange: Exchange) -> bool:
    was_refused = "status" in exchange
    return not was_refused and format_of(exchange["request"]).supports_programs


def _is_usable(result: ToolResult) -> bool:
    return not result.is_unparsable and result.missing_field is None
