"""From a case's traffic and the way that its agent ended, to one cause."""

from dataclasses import dataclass, field
from typing import Literal

from ..checker import Finding, Findings, check
from ..standin.toolbox import Toolbox
from ..transcript import Exchange
from ..transcript.secrets import hide_keys
from ..wire.controls import Controls
from ..wire.kinds import CALLS, spelled
from ..wire.tools import allows
from ..wire.values import Json
from .agents import Ending
from .cases import Case, tool_names
from .examiner import Examiner, sent

Outcome = Literal[
    "finished", "restarted", "refused", "broken", "unfinished", "incomplete", "crashed", "hung", "no-connection",
    "chat-completions", "no-program", "tool-missing", "skipped",
]  # fmt: skip


@dataclass(frozen=True)
class Verdict:
    name: str
    outcome: Outcome
    cause: str | None = None
    finding: Finding | None = None
    """The checker's first error."""
    requests: int = 0
    repeated_calls: list[str] = field(default_factory=list)
    """What a restart asked for again. The agent never got them."""
    exit_code: int | None = None
    stderr: str = ""
    stranded: bool = False
    """The agent gave up at a response with neither call nor message, after which the repair asks again."""

    @property
    def ok(self) -> bool:
        return self.outcome == "finished"

    def to_dict(self) -> Json:
        finding = self.finding
        return {
            **{key: getattr(self, key) for key in ("name", "ok", "outcome", "cause")},
            "first_loss": finding and finding.message,
            "rule": finding and finding.rule.id,
            "grade": finding and finding.rule.grade,
            **{key: getattr(self, key) for key in ("requests", "repeated_calls", "exit_code", "stderr")},
        }


def judge(case: Case, api: Examiner, ending: Ending, timeout: float) -> Verdict:
    exchanges = api.exchanges
    findings = check(exchanges) if any(each["request"] for each in exchanges) else Findings()
    outcome, cause = (
        _restart(api)
        or _setup(case, exchanges, findings)
        or _error(findings)
        or _silence(api, ending, timeout)
        or _agent(ending, timeout)
        or _programs(case, exchanges, findings)
        or ("finished", None)
    )
    again = [item for kind in CALLS for item in sent(kind, exchanges[-1])] if api.why_stopped else []
    return Verdict(
        name=case.name,
        outcome=outcome,
        cause=cause and hide_keys(cause),
        finding=next(iter(findings.errors), None),
        requests=len(exchanges),
        repeated_calls=[hide_keys(spelled(each)) for each in again],
        exit_code=ending.exit_code,
        stderr="" if outcome in ("finished", "restarted") else ending.stderr,
        stranded=bool(exchanges and sent("program_output", exchanges[-1]) and not sent("message", exchanges[-1])),
    )


Failure = tuple[Outcome, str] | None


def _restart(api: Examiner) -> Failure:
    return ("restarted", api.why_stopped) if api.why_stopped else None


def _setup(case: Case, exchanges: list[Exchange], findings: Findings) -> Failure:
    """What keeps the case's program from running at all."""
    requests = [each["request"] for each in exchanges if each["request"]]
    if requests and all("messages" in each for each in requests):
        return "chat-completions", "the agent speaks Chat Completions, and only the Responses API has PTC"
    endings = sent("program_output", *exchanges)
    if not requests or (sent("program", *exchanges) and all(case.ends_with(each["result"]) for each in endings)):
        return None
    accepted = [each["request"] for each in exchanges if each["request"] and "status" not in each]
    boxes = [Toolbox(each.get("tools") or [], [], Controls()) for each in accepted if "messages" not in each]
    if not boxes:
        return None
    known = {name: tool for box in boxes for name, (_, tool) in box.known.items()}
    names = tool_names([case])
    if missing := [name for name in names if name not in known]:
        has = ", ".join(list(known)[:20]) or "none"
        return "tool-missing", f"the agent declares no tool named {', '.join(missing)}; it has: {has}"
    if not any(box.hosted for box in boxes):
        return (
            "no-program",
            'the agent never enables PTC: no request has the tool {"type": "programmatic_tool_calling"}',
        )
    if closed := [name for name in names if not allows(known[name], "programmatic")]:
        return "no-program", f"the agent never enables PTC for {', '.join(closed)}: allowed_callers lacks programmatic"
    return None


def _error(findings: Findings) -> Failure:
    if findings.outcome == "refused":
        return "refused", "the stand-in refused a request"
    return ("broken", "a request breaks PTC's contract") if findings.errors else None


def _silence(api: Examiner, ending: Ending, timeout: float) -> Failure:
    if any(each["request"] for each in api.exchanges):
        return None
    if api.turned_away:
        return "refused", f"no request could be served. {api.turned_away}"
    outcome, how = _agent(ending, timeout) or ("no-connection", "the agent ended")
    return outcome, f"{how}, and never reached the stand-in"


def _agent(ending: Ending, timeout: float) -> Failure:
    if ending.hung:
        return "hung", f"the agent had not ended after {timeout:g} s"
    return ("crashed", f"the agent {ending.crash}") if ending.crash else None


def _programs(case: Case, exchanges: list[Exchange], findings: Findings) -> Failure:
    if not sent("program", *exchanges):
        return "no-program", "no request let the model write a program: see its tool_choice"
    if wrong := [each["result"] for each in sent("program_output", *exchanges) if not case.ends_with(each["result"])]:
        return "incomplete", f"the program failed: {wrong[0][:300]}"
    if findings.outcome not in ("finished", "incomplete"):
        where = next((f": {each.message}" for each in findings if each.rule.id == "stopped-early"), "")
        return "unfinished", f"the agent stopped before the final message{where}"
    return None
