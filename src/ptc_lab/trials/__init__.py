"""Drive someone's agent against the stand-in. Not named `conformance`, which is the function's name."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial

from ..http.proxy import serve
from ..http.server import listening
from ..standin.runtime import Runtime
from ..transcript.format import append, prepare
from .agents import Runner, run_function
from .cases import Case, UsageError, plan, tool_names
from .examiner import Examiner
from .results import Report
from .verdict import Verdict, judge

__all__ = ["Report", "Trial", "conformance"]

MAX_TIMEOUT = 86_400
_SAME_EACH_TIME = ("hung", "no-connection", "chat-completions", "tool-missing", "no-program")


def conformance(
    agent: Callable[[str], object],
    calls: Iterable[str],
    *,
    repair: bool = False,
    timeout: float = 60,
    cases: Iterable[str] = (),
    record: str | os.PathLike[str] | None = None,
) -> Report:
    """Run `agent(base_url)`, plain or async, once for each case. The `calls`, each `NAME(JSON)`, really run."""
    if not callable(agent):
        raise UsageError(f"agent: expected a function that takes a base URL, not {type(agent).__name__}")
    trial = Trial(partial(run_function, agent), plan(calls, cases), repair=repair, timeout=timeout, record=record)
    for case in trial.report.plan:
        trial.run(case)
    return trial.report


class Trial:
    def __init__(
        self, runner: Runner, cases: list[Case], *, repair: bool, timeout: float, record: str | os.PathLike[str] | None
    ) -> None:
        if not isinstance(timeout, int | float) or not 0 < timeout <= MAX_TIMEOUT:
            raise UsageError(f"timeout: expected seconds, above 0 and at most {MAX_TIMEOUT}, not {timeout!r:.80}")
        self.runner, self.timeout = runner, timeout
        self.record = None if record is None else prepare(record)
        self.report = Report(cases, tool_names(cases), repair)

    def run(self, case: Case) -> Verdict:
        """Add one case to the report."""
        done = self.report.cases
        if bar := next((each for each in done if each.outcome in _SAME_EACH_TIME or not each.requests), None):
            done.append(Verdict(case.name, "skipped", f"not run, since {bar.cause}"))
        else:
            done.append(self._examine(case))
        return done[-1]

    def _examine(self, case: Case) -> Verdict:
        with ExitStack() as stack:
            api = Examiner(case.scenario, stack.enter_context(closing(Runtime())))
            if self.record:
                path = self.record
                stack.callback(lambda: append(path, *api.exchanges))
            url = stack.enter_context(listening(api))
            if self.report.repaired:
                url = stack.enter_context(serve(url, programmatic=self.report.tools))
            ending = self.runner(url, self.timeout, api.stopped)
        return judge(case, api, ending, self.timeout)
