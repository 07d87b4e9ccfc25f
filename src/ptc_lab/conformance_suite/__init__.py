"""Test someone's agent against the stand-in: `conformance()` and `ptc-lab test`.

`cases.py` says which programs to try, and `agents.py` runs the agent. `recording_standin.py` serves it and keeps the
traffic. `judge.py` turns that traffic into a verdict, and `report.py` prints the verdicts.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from functools import partial

from ..http.server import listening
from ..repair.enable_ptc import Programmatic, Schemas, read_programmatic
from ..standin.runtime import Runtime
from ..transcript.format import append, prepare
from ..wire.json_values import sendable
from .agents import Runner, run_function
from .cases import Case, UsageError, plan, tally, tool_names
from .judge import judge
from .proxy import AgentSide, repairing_proxy
from .recording_standin import RecordingStandIn
from .report import Report
from .verdict import Verdict

__all__ = ["Report", "Trial", "conformance"]

MAX_TIMEOUT = 86_400
_SAME_IN_EVERY_CASE = (
    "hung", "no-connection", "chat-completions", "tool-missing", "no-program", "bad-call", "no-answer",
)  # fmt: skip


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
    """Run `agent(base_url)`, plain or async, once for each case.

    The `calls`, each `NAME(JSON)`, really run. `answer` is the final message, where the generated one will not do.
    With `repair`, `programmatic` maps a called tool's name to the schema of its result, as it does for `repairing`.
    """
    if not callable(agent):
        raise UsageError(f"agent: expected a function that takes a base URL, not {type(agent).__name__}")
    runner = partial(run_function, agent)
    trial = Trial(
        runner,
        plan(calls, cases),
        repair=repair,
        programmatic=programmatic,
        timeout=timeout,
        record=record,
        answer=answer,
    )
    for case in trial.report.plan:
        trial.run(case)
    return trial.report


class Trial:
    """One test of one agent. The caller runs each case in turn, so that it can show progress.

    `schema_files` names the file that each schema in `programmatic` came from, for the command that is recommended.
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
    ) -> None:
        if not isinstance(timeout, int | float) or not 0 < timeout <= MAX_TIMEOUT:
            raise UsageError(f"timeout: expected seconds, above 0 and at most {MAX_TIMEOUT}, not {timeout!r:.80}")
        if answer is not None and (not isinstance(answer, str) or not answer.strip()):
            raise UsageError(f"answer: expected the text of the final message, not {answer!r:.80}")
        schemas = _read_schemas(programmatic, tool_names(cases), repair=repair)
        self.runner = runner
        self.timeout = timeout
        self.answer = None if answer is None else sendable(answer)
        self.record = None if record is None else prepare(record)
        self.report = Report(cases, tool_names(cases), repair, schemas=schemas, schema_files=schema_files or {})

    def run(self, case: Case) -> Verdict:
        """Run one case, unless an earlier one shows that it cannot pass, and add it to the report."""
        verdict = self._skip(case) or self._test(case)
        self.report.cases.append(verdict)
        return verdict

    def _skip(self, case: Case) -> Verdict | None:
        for earlier in self.report.cases:
            if earlier.outcome in _SAME_IN_EVERY_CASE or not earlier.requests:
                return Verdict(case.name, "skipped", f"not run, since {earlier.cause}")
        return None

    def _test(self, case: Case) -> Verdict:
        agent_side = None
        with ExitStack() as stack:
            runtime = stack.enter_context(closing(Runtime()))
            api = RecordingStandIn(case, runtime, calls=list(tally(self.report.plan)), answer=self.answer)
            stack.callback(self._save, api)
            url = stack.enter_context(listening(api))
            if self.report.repaired:
                agent_side = AgentSide()
                url = stack.enter_context(repairing_proxy(url, self.report.schemas, agent_side))
            ending = self.runner(url, self.timeout, api.stopped)
        if agent_side and agent_side.used_azure_route:
            self.report.used_azure_route = True
        return judge(case, api, ending, timeout=self.timeout, agent_side=agent_side)

    def _save(self, api: RecordingStandIn) -> None:
        if self.record:
            append(self.record, *api.exchanges)


def _read_schemas(programmatic: Programmatic, called: list[str], *, repair: bool) -> Schemas:
    """Return the schema that the repair gives each called tool, or None."""
    given = read_programmatic(programmatic)
    if given and not repair:
        raise UsageError("programmatic: only the repair adds schemas, so add --repair (in Python, repair=True)")
    for name in given:
        if name not in called:
            raise UsageError(f"programmatic: no case calls {name}; they call: {', '.join(called)}")
    return {name: given.get(name) for name in called}
