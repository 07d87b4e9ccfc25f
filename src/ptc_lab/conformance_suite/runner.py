"""Run an agent through the test's cases, each against a stand-in on a port of its own."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial

from ..http.server import serve_in_background
from ..repair.enable_ptc import Programmatic, Schemas, read_programmatic
from ..standin.runtime import ProgramRuntime
from ..store import Location
from ..transcript.format import append_exchanges, prepare_transcript_file
from ..wire.json_values import escape_surrogates
from .agents import Runner, run_function
from .cases import Case, UsageError, count_calls, plan_cases, plan_socket_cases, tool_names
from .judge import judge_case
from .proxy import AgentSide, repairing_proxy
from .recording_standin import RecordingStandIn
from .report import Report
from .verdict import Verdict

MAX_TIMEOUT = 86_400
_SAME_IN_EVERY_CASE = (
    "hung", "no-connection", "chat-completions", "tool-missing", "no-program", "bad-call", "no-answer",
)  # fmt: skip
"""After one of these outcomes, the remaining cases are skipped, because they would fail for the same reason."""


def conformance(
    agent: Callable[[str], object],
    calls: Iterable[str],
    *,
    repair: bool = False,
    programmatic: Programmatic = (),
    timeout: float = 60,
    cases: Iterable[str] = (),
    record: str | os.PathLike[str] | None = None,
    answer: str | None = None,
) -> Report:
    """Test whether an agent handles programs, and return the report.

    This calls `agent(base_url)` once for each case. The function may be plain or async, and must send its requests to
    that URL. There the model writes a program that makes the `calls`, each written as `NAME(JSON)`. The agent's tools
    really run, so name harmless calls. An agent that uses a WebSocket also gets the case `reconnect`.

    `repair` puts the repairing proxy between the agent and the stand-in. With it, `programmatic` maps a called tool's
    name to the schema of its result, as it does for `repairing`. `timeout` is in seconds, for each case. `cases` names
    the only cases to run, and `record` a file to append the traffic to. `answer` is the model's final message, for an
    agent that rejects the default one.
    """
    if not callable(agent):
        raise UsageError(f"agent: expected a function that takes a base URL, not {type(agent).__name__}")
    runner = partial(run_function, agent)
    # Both are read twice. A string stays as it is, for `plan_cases` to deal with.
    calls = calls if isinstance(calls, str) else list(calls)
    cases = cases if isinstance(cases, str) else list(cases)
    run = ConformanceRun(
        runner,
        plan_cases(calls, cases),
        socket_cases=plan_socket_cases(calls, cases),
        repair=repair,
        programmatic=programmatic,
        timeout=timeout,
        record=record,
        answer=answer,
    )
    for case in run.cases():
        run.run_case(case)
    return run.report


class ConformanceRun:
    """One test of one agent. The caller runs each case in turn, so that it can show progress.

    `schema_files` names the file that each schema in `programmatic` came from, for the command that is recommended.
    `socket_cases` follow the others if the agent uses a WebSocket. `repair_state` is the repair's `state`.
    """

    def __init__(
        self,
        runner: Runner,
        cases: list[Case],
        *,
        repair: bool,
        timeout: float,
        record: str | os.PathLike[str] | None,
        answer: str | None = None,
        programmatic: Programmatic = (),
        schema_files: Mapping[str, str] | None = None,
        socket_cases: Sequence[Case] = (),
        repair_state: Location = None,
    ) -> None:
        if not isinstance(timeout, int | float) or not 0 < timeout <= MAX_TIMEOUT:
            raise UsageError(f"timeout: expected seconds, more than 0 and at most {MAX_TIMEOUT}, not {timeout!r:.80}")
        if answer is not None and (not isinstance(answer, str) or not answer.strip()):
            raise UsageError(f"answer: expected the text of the final message, not {answer!r:.80}")
        schemas = _read_schemas(programmatic, tool_names(cases), repair=repair)
        self.runner = runner
        self.timeout = timeout
        self.socket_cases = socket_cases
        self.repair_state = repair_state
        self._paused_on_socket = False
        self.answer = None if answer is None else escape_surrogates(answer)
        self.record = None if record is None else prepare_transcript_file(record)
        self.report = Report(
            plan=cases, tools=tool_names(cases), repaired=repair, schemas=schemas, schema_files=schema_files or {}
        )

    def cases(self) -> Iterator[Case]:
        """Yield the cases to run. Run each before taking the next, because the first ones show if there is a socket."""
        planned = list(self.report.plan)
        yield from planned
        if self._paused_on_socket:
            self.report.plan = [*planned, *self.socket_cases]
            yield from self.socket_cases

    def run_case(self, case: Case) -> Verdict:
        """Run one case, unless an earlier one shows that it cannot pass, and add it to the report."""
        verdict = self._verdict_if_skipped(case)
        if verdict is None:
            verdict = self._run_agent(case)
        self.report.cases.append(verdict)
        return verdict

    def _verdict_if_skipped(self, case: Case) -> Verdict | None:
        for earlier in self.report.cases:
            if earlier.outcome in _SAME_IN_EVERY_CASE or not earlier.requests:
                return Verdict(case.name, "skipped", f"not run, because {earlier.cause}")
        return None

    def _run_agent(self, case: Case) -> Verdict:
        """Start the case's servers, run the agent against them, and judge what happened."""
        agent_side = None
        with ExitStack() as stack:
            runtime = stack.enter_context(closing(ProgramRuntime()))
            api = RecordingStandIn(case, runtime, calls=list(count_calls(self.report.plan)), answer=self.answer)
            stack.callback(self._save, api)
            url = stack.enter_context(serve_in_background(api, websockets=True))
            if self.report.repaired:
                agent_side = AgentSide()
                url = stack.enter_context(
                    repairing_proxy(url, self.report.schemas, agent_side, state=self.repair_state)
                )
            ending = self.runner(url, self.timeout, api.stopped)
        self._paused_on_socket |= api.paused_on_socket
        self.report.used_socket |= api.used_socket
        if agent_side and agent_side.used_azure_route:
            self.report.used_azure_route = True
        expected_tasks = max((earlier.tasks for earlier in self.report.cases), default=None)
        return judge_case(case, api, ending, timeout=self.timeout, agent_side=agent_side, expected_tasks=expected_tasks)

    def _save(self, api: RecordingStandIn) -> None:
        if self.record:
            append_exchanges(self.record, *api.exchanges)


def _read_schemas(programmatic: Programmatic, called: list[str], *, repair: bool) -> Schemas:
    """Return the schema that the repair gives each called tool, or None."""
    schemas = read_programmatic(programmatic)
    if schemas and not repair:
        raise UsageError("programmatic: only the repair uses this, so add --repair (in Python, repair=True)")
    for name in schemas:
        if name not in called:
            raise UsageError(f"programmatic: no case calls {name}. The tools that are called are: {', '.join(called)}")
    return {name: schemas.get(name) for name in called}
