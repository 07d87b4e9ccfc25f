"""A report suggests `repairing()` only for the errors that the repair fixes."""

from markupsafe import Markup

from ptc_lab import check, read
from ptc_lab.contract import RULES
from ptc_lab.contract.rule import REPAIRABLE_RULE_IDS
from ptc_lab.report.html_reports import check_page
from ptc_lab.report.terminal import findings_text
from ptc_lab.report.wording import repair_advice
from ptc_lab.teach.experiments import drop_program, trial


def test_the_checker_suggests_the_repair_once_and_only_where_it_helps(tmp_path):
    assert set(RULES) >= REPAIRABLE_RULE_IDS
    trial("order", drop_program).transcript.save(tmp_path / "lossy.jsonl")
    unanswered = {"input": [{"type": "function_call", "call_id": "c", "name": "n", "arguments": "{}"}]}
    for run, count in [(read(tmp_path / "lossy.jsonl"), 1), ([{"request": unanswered, "response": None}], 0)]:
        findings = check(run)
        assert findings.errors and findings_text(findings).count("ptc_lab.repairing(") == count
        assert check_page(run, findings, []).count("ptc_lab.repairing(") == count


def test_both_reports_explain_the_placeholders_in_the_suggested_command(monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    transcript = trial("order", drop_program).transcript
    findings = check(transcript)
    terminal = findings_text(findings)
    page = Markup(check_page(transcript, findings, [])).striptags()

    for report in (terminal, page):
        assert "ptc-lab proxy --upstream URL --programmatic NAME" in report  # on one line, however narrow the terminal
        words = " ".join(report.replace("`", "").split())
        assert "Replace URL with the base URL that the agent uses now" in words
        assert "Replace NAME with the name of a tool that programs may call" in words


def test_advice_for_known_tools_has_no_name_placeholder():
    advice = " ".join(f"{text} {code}" for text, code in repair_advice(["a", "b"]))
    assert 'programmatic=["a", "b"]' in advice
    assert "--programmatic a --programmatic b" in advice
    assert "NAME" not in advice
