"""A report suggests `repairing()` only for the errors that the repair fixes."""

from ptc_lab import check, read
from ptc_lab.contract import RULES
from ptc_lab.contract.rule import MENDED
from ptc_lab.report.html_reports import check_page
from ptc_lab.report.terminal import findings_text
from ptc_lab.teach.experiments import drop_program, trial


def test_the_checker_gives_the_one_line_once_and_only_where_it_mends(tmp_path):
    assert set(RULES) >= MENDED
    trial("order", drop_program).transcript.save(tmp_path / "lossy.jsonl")
    unanswered = {"input": [{"type": "function_call", "call_id": "c", "name": "n", "arguments": "{}"}]}
    for run, count in [(read(tmp_path / "lossy.jsonl"), 1), ([{"request": unanswered, "response": None}], 0)]:
        findings = check(run)
        assert findings.errors and findings_text(findings).count("ptc_lab.repairing(") == count
        assert check_page(run, findings, []).count("ptc_lab.repairing(") == count
