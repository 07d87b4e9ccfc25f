"""What the self-contained pages say, and which of their text is set as code."""

import re
from dataclasses import replace

import pytest
from support import USER, P, R, message

from ptc_lab import check, read
from ptc_lab.report.comparison import compare_response
from ptc_lab.report.html_reports import check_page, comparison_page
from ptc_lab.teach.experiments import drop_program, trial

DROPPED = trial("order", drop_program).transcript
NO_PROGRAM = [{"request": {"input": [USER]}, "response": {"output": [message()]}}]


def body_of(page):
    return page.partition("<body")[2]


def checked(transcript):
    """Return the body of the page that `check --html` writes."""
    return body_of(check_page(transcript, check(transcript), ["run.jsonl"]))


def compared():
    """Return the body of a page that `compare --html` writes."""
    return body_of(comparison_page(compare_response([R, P]), "response.json"))


def code_in(page):
    return re.findall(r"<code[^>]*>(.*?)</code>", page)


@pytest.mark.parametrize(
    ("page", "code"),
    [
        (lambda: checked(DROPPED), "ptc-lab proxy --upstream URL --programmatic NAME"),
        (lambda: checked(DROPPED), "async_repairing"),
        (lambda: checked(NO_PROGRAM), "--no-program"),
        (compared, "ptc-lab check"),
    ],
)
def test_commands_and_names_are_set_as_code(page, code):
    html = page()
    assert code in code_in(html)
    assert "`" not in html


def test_backticks_in_the_texts_of_a_rule_are_set_as_code():
    findings = check(DROPPED)
    rule = replace(findings[0].rule, reaction="It ignores `one`.", fixes=("Send `two`.",))
    findings[0] = replace(findings[0], rule=rule, repairs=[])
    assert {"one", "two"} <= set(code_in(check_page(DROPPED, findings, [])))


def test_backticks_in_the_users_text_stay_text(tmp_path):
    failure = {"request": {"input": "Run `mine`."}, "response": {"error": {"message": "No `mine`."}}, "status": 400}
    transcript = trial("order").transcript
    transcript[:0] = [failure, failure]
    transcript.save(tmp_path / "`mine`.jsonl")
    transcript = read(tmp_path / "`mine`.jsonl")
    transcript.notes.append("A note on `mine`.")

    page = body_of(check_page(transcript, check(transcript), ["`mine`.jsonl"]))

    assert "mine" not in code_in(page)
    for text in ("Run `mine`.", "(400): No `mine`.", "`mine`.jsonl on, has no error", "A note on `mine`."):
        assert text in page


def test_each_page_says_how_to_get_the_command():
    for page in (checked(DROPPED), compared()):
        assert {"pip install .", "uv tool install ."} <= set(code_in(page))
        assert "not on PyPI" in page


def test_the_fix_has_the_same_label_as_in_the_terminal():
    assert re.findall(r"<dt>([\w ]+)</dt>", checked(DROPPED)) == ["Also", "The API", "Fix"]
