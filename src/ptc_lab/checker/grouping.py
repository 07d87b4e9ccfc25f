"""Group problems into findings, so that a mistake which spoils twenty requests is reported once."""

from ..contract import Rule
from ..contract.rule import Severity
from ..transcript.secrets import hide_keys
from .findings import Finding
from .records import ExchangeRecord

MAX_CONSEQUENCES = 6
"""How many consequences a finding lists. Further ones are only counted."""


class FindingGroups:
    """Collects problems. Those with the same conversation, file, rule and severity become one finding."""

    def __init__(self) -> None:
        self.conversations_with_errors: set[int] = set()
        self._findings: dict[object, Finding] = {}

    def add(
        self,
        record: ExchangeRecord,
        rule: Rule,
        message: str,
        *,
        severity: Severity | None = None,
        always_list: bool = False,
    ) -> Finding:
        """Add a problem, and return its finding.

        The first problem of a group is the finding's message, and later ones are its consequences. `severity` defaults
        to the rule's. With `always_list`, the problem is listed even if the list of consequences is full.
        """
        if severity is None:
            severity = rule.severity
        if severity == "error":
            self.conversations_with_errors.add(record.conversation)

        key = _group_key(record, rule, severity)
        finding = self._findings.get(key)
        if finding is None:
            finding = Finding(
                rule=rule,
                severity=severity,
                file=record.source.file,
                request=record.source.number,
                position=record.position,
                message=hide_keys(message),
            )
            self._findings[key] = finding
        elif always_list or len(finding.consequences) < MAX_CONSEQUENCES:
            finding.consequences.append(hide_keys(message))
        else:
            finding.more += 1
        return finding

    def has_finding(self, record: ExchangeRecord, rule: Rule, severity: Severity) -> bool:
        """Tell whether such a problem would join a finding that exists already."""
        return _group_key(record, rule, severity) in self._findings

    def in_report_order(self) -> list[Finding]:
        """Return the errors and then the warnings, each in the order of their requests."""
        return sorted(self._findings.values(), key=lambda finding: (finding.severity != "error", finding.position))


def _group_key(record: ExchangeRecord, rule: Rule, severity: Severity) -> object:
    # Where each request and response has a file of its own, the files together count as one.
    file = None if record.source.loose else record.source.file
    if rule.id == "request-failed" and severity == "warning":
        # A retry succeeded. We group these across conversations, since an expired token fails them all.
        return (record.status, rule, file)
    return (record.conversation, rule, severity, file)
