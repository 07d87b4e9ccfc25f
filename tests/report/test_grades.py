"""A grade belongs to a claim about the real API. A finding that only repeats the user's own traffic has none."""

import json

import pytest
from support import USER, completion, lines

from ptc_lab.checker.findings import UNGRADED_RULES
from ptc_lab.contract import GRADES, RULES
from ptc_lab.teach.experiments import drop_program, trial

REQUEST = {"messages": [USER]}
EXCHANGES = {
    "request-failed": {"request": REQUEST, "response": {"error": {"message": "Oops."}}, "status": 500},
    "response-incomplete": {"request": REQUEST, "response": completion(finish="length")},
    "record-damaged": {"request": REQUEST, "response": None, "damage": "the stream was cut off"},
}


def outputs(cli, tmp_path, transcript):
    """Return the first finding as JSON, the terminal's text, and the body of the HTML report."""
    report = tmp_path / "report.html"
    terminal = cli("check", "-", "--html", report, input=lines(transcript)).output
    data = json.loads(cli("check", "-", "--json", input=lines(transcript)).output)
    return data["findings"][0], terminal, report.read_text(encoding="utf-8").partition("<body")[2]


@pytest.mark.parametrize("rule", sorted(UNGRADED_RULES))
def test_a_failure_in_the_users_own_traffic_has_no_grade(cli, tmp_path, rule):
    finding, terminal, page = outputs(cli, tmp_path, [EXCHANGES[rule]])
    assert (finding["rule"], finding["grade"]) == (rule, None)
    assert "[recorded]" not in terminal and "[None]" not in terminal
    assert 'class="grade' not in page


def test_a_claim_about_the_api_has_its_grade_and_the_grade_is_explained(cli, tmp_path):
    finding, terminal, page = outputs(cli, tmp_path, trial("order", drop_program).transcript)
    assert finding["grade"] == "recorded"
    assert f"[recorded] {GRADES['recorded']}" in " ".join(terminal.split())
    assert page.count('class="grade recorded"') == 2  # on the finding, and in the list of grades


def test_a_refusal_in_the_apis_known_wording_keeps_the_grade_of_its_rule(cli, tmp_path):
    error = {"error": {"message": "No tool output found for function call call_1."}}
    finding, _, _ = outputs(cli, tmp_path, [{"request": {"input": [USER]}, "response": error, "status": 400}])
    assert finding["grade"] == RULES["call-without-output"].grade
