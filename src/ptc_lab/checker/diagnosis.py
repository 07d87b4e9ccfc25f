"""Tell what happened: each request's losses under their cause, each restart and failure, and how it all ended."""

from ..contract import RULES, Rule, follows_from, rule_behind
from ..contract.losses import label
from ..contract.rule import Severity
from ..transcript.secrets import hide_keys
from ..wire.errors import ParseError
from ..wire.kinds import CALLS, awaiting, final_messages, has_program, spelled
from .analysis import Run, Visit, Walk
from .continuations import adopt_orphans
from .findings import Finding, Findings, Outcome

MAX_CONSEQUENCES = 6
_TRANSIENT = (200, 408, 409, 429)


def account(walk: Walk, *, no_program: bool) -> Findings:
    if not walk.requests:
        files = ", ".join(dict.fromkeys(visit.source.file for visit in walk.visits))
        cause = "nothing to check: there is no request, so nothing shows what the client sent back"
        raise ParseError(f"{files}: {cause}".removeprefix(": "))
    adopt_orphans(walk)
    return _Account(walk).tell(no_program)


def _name(kind: str, visit: Visit, beside: Visit) -> str:
    elsewhere = visit.source.file != beside.source.file and not (visit.source.loose and beside.source.loose)
    return f"{kind} {visit.source.number}" + (f" of {visit.source.file}" if elsewhere else "")


def _key(visit: Visit, rule: Rule, severity: Severity) -> object:
    return visit.conversation, rule, severity, None if visit.source.loose else visit.source.file


class _Account:
    def __init__(self, walk: Walk) -> None:
        self.walk, self.findings = walk, Findings(walk.requests)
        self.causes: dict[object, Finding] = {}
        self.drops: dict[int, Rule] = {}
        """The rule under which each conversation lost a program."""
        self.waiting: dict[Visit, frozenset[str]] = {}
        self.faulty: set[int] = set()
        self.refused = self.cut_short = False

    def tell(self, no_program: bool) -> Findings:
        findings = self.findings
        for visit in self.walk.visits:
            self._losses(visit)
            if visit.damage:
                cause = visit.damage.removeprefix(f"{visit.source.file}, ")
                self._note(visit, RULES["record-damaged"], f"exchange {visit.source.number} is not whole: {cause}")
            if visit.failure:
                self._failure(visit)
            if visit.shortfall:
                self._shortfall(visit)
            self._restart(visit)
        self._loose_ends()
        failed = self._failed_programs()
        findings.sort(key=lambda each: (each.severity != "error", each.position))
        findings.outcome = self._outcome(failed)
        findings.ok = findings.outcome == "finished" or (no_program and findings.outcome == "no-program")
        if self.faulty and self.walk.runs:
            last = self.walk.runs[-1]
            if _completed(last) and last.start.conversation > max(self.faulty):
                findings.mended_from = self.walk.visits[last.start.conversation - 1].source
        return findings

    def _outcome(self, failed: bool) -> Outcome:
        if self.findings.restarts:
            return "restarted"
        if self.faulty:
            return "refused" if self.refused else "broken"
        if self.cut_short or not self.walk.by_turn or any(run.end is None for run in self.walk.runs):
            return "unfinished"
        if failed:
            return "incomplete"
        return "finished" if self.walk.runs else "no-program"

    def _note(
        self, visit: Visit, rule: Rule, message: str, severity: Severity | None = None, *, always: bool = False
    ) -> Finding:
        """Open a finding, or fold the message under the one that this conversation has for the rule."""
        severity, source = severity or rule.severity, visit.source
        if severity == "error":
            self.faulty.add(visit.conversation)
        key = _key(visit, rule, severity)
        finding = self.causes.get(key)
        if finding is None:
            finding = Finding(rule, severity, source.file, source.number, visit.position, hide_keys(message))
            self.causes[key] = finding
            self.findings.append(finding)
        elif always or len(finding.consequences) < MAX_CONSEQUENCES:
            finding.consequences.append(hide_keys(message))
        else:
            finding.more += 1
        return finding

    def _losses(self, visit: Visit) -> None:
        if visit.marks:
            self.findings.marks[visit.position] = visit.marks
        for violation in sorted(visit.violations, key=lambda each: each.rule.effect != "restart"):
            rule, loss = violation
            cause, severity = rule, violation.severity(accepted=visit.accepted)
            if rule.effect == "restart":
                cause = self.drops.setdefault(visit.conversation, rule)
            elif visit.dropped and (follows_from(violation, visit.dropped) or rule.id == "reasoning-stranded"):
                cause, severity = self.drops.get(visit.conversation, rule), "error"
            sender = _name("response", self.walk.by_turn[loss.turn], visit) if loss.turn else ""
            doubt = ", unless it begins a new run" if visit.repeats and rule.effect == "restart" else ""
            finding = self._note(
                visit, cause, f"request {visit.source.number} {loss.sentence(sender)}{doubt}", severity
            )
            finding.add_repairs(rule)

    def _failure(self, visit: Visit) -> None:
        status, cause = visit.status, str(visit.failure)
        rule = rule_behind(cause)
        made_good = visit.retry
        while made_good and not made_good.accepted:
            made_good = made_good.retry
        if made_good and rule is None and (status in _TRANSIENT or not 400 <= status < 500):
            return
        severity: Severity = "warning" if made_good and rule is None else "error"
        self.refused |= severity == "error"
        shown = "" if status == 200 else f" ({status})"
        message = f"response {visit.source.number} is an error{shown}: {hide_keys(cause)[:500]}"
        rule = under = rule or RULES["request-failed"]
        if visit.dropped and rule.binding and _key(visit, rule, severity) not in self.causes:
            under = self.drops.get(visit.conversation, rule)
        self._note(visit, under, message, severity, always=True).add_repairs(rule)

    def _shortfall(self, visit: Visit) -> None:
        """Note a response that was cut short. The run is unfinished unless the client went on or asked again."""
        if visit.is_queued and visit is not self.walk.visits[-1]:
            return  # the traffic goes on, so the client will have fetched the result
        cause = str(visit.shortfall)[:300]
        self._note(visit, RULES["response-incomplete"], f"response {visit.source.number} is not complete: {cause}")
        if not visit.continued and not visit.retry:
            self.cut_short = True

    def _restart(self, visit: Visit) -> None:
        """A new program while the last has not ended."""
        before = self.waiting.get(visit.parent, frozenset()) if visit.parent else frozenset()
        ended = {item.get("call_id") for item in visit.output if item.get("type") == "program_output"}
        if visit.turn and not final_messages(visit.output):
            self.waiting[visit] = frozenset(visit.turn.programs or before) - ended
        if not visit.parent or not has_program(visit.output):
            return
        lost_its_result = visit.parent.turn and visit.dropped & visit.parent.turn.programs
        if not (before - ended or (lost_its_result and not final_messages(visit.parent.output))):
            return
        again = _repeated_calls(visit)
        message = f"response {visit.source.number} starts over with a new program"
        if again:
            message += f", and repeats {', '.join(again[:3])}" + (f" and {len(again) - 3} more" if again[3:] else "")
        rule = self.drops.get(visit.conversation) if visit.dropped else None
        first = visit.parent.position not in self.findings.restarts
        finding = self._note(visit, rule or RULES["started-over"], message, always=first)
        finding.repeated_calls += map(hide_keys, again)
        self.findings.restarts.add(visit.position)

    def _loose_ends(self) -> None:
        told = set()
        for visit in self.walk.visits:
            if visit.continued or not visit.turn or visit.position in self.findings.restarts:
                continue
            if visit.retry and not has_program(visit.output):
                continue  # the request went again, and this response was passed over
            results = [item for item in visit.output if item.get("type") == "program_output"]
            loose = [item for item in awaiting(visit.output) if not item.get("async")]
            if not loose and results and not final_messages(visit.output):
                loose, self.cut_short = results, True
            if loose:
                told.add(visit.conversation)
                message = f"no request follows the {label(loose[0])} in response {visit.source.number}"
                self._note(visit, RULES["stopped-early"], message)
        for run in self.walk.runs:
            if run.end is None and run.start.conversation not in told and run.start.conversation not in self.faulty:
                message = f"no response ends the program {run.call_id} of response {run.start.source.number}"
                self._note(run.start, RULES["stopped-early"], message)

    def _failed_programs(self) -> bool:
        """Note each program that ended incomplete, unless a later one of its conversation completed."""
        made_up: set[int] = set()
        failed = False
        for run in reversed(self.walk.runs):
            if run.end is None or run.result is None:
                continue
            if _completed(run):
                made_up.add(run.end.conversation)
            elif run.end.conversation not in made_up:
                failed = True
                cause = hide_keys(str(run.result.get("result")))[:300]
                message = f"the program {run.call_id} ends incomplete in response {run.end.source.number}: {cause}"
                self._note(run.end, RULES["program-incomplete"], message)
        return failed


def _completed(run: Run) -> bool:
    return run.result is not None and run.result.get("status") == "completed"


def _repeated_calls(visit: Visit) -> list[str]:
    asked, earlier = set(), visit.parent
    while earlier:  # back to the start of the program that was lost
        asked |= {spelled(item) for item in earlier.output if item.get("type") in CALLS}
        earlier = None if has_program(earlier.output) else earlier.parent
    return [spelled(item) for item in visit.output if item.get("type") in CALLS and spelled(item) in asked]
