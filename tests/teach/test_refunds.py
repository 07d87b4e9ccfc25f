"""Lesson 9's figure: which designs of the refund survive which mishaps."""

import re
import zipfile
from itertools import product
from pathlib import Path

import pytest
from support.notebooks import lesson_file

from ptc_lab.cells import read_cells
from ptc_lab.standin import MODEL
from ptc_lab.teach.figures import refunds
from ptc_lab.teach.figures.refund_runs import RefundDesign, run_refund
from ptc_lab.teach.figures.refund_shop import BANK_IS_DOWN, RESTART, SECOND_CLAIM, TIMEOUT, WRONG_AMOUNT

pytestmark = pytest.mark.slow

SAFE_DESIGN = RefundDesign("direct", approval=True, key=True)


def agent_in(notebook_text, old="", new=""):
    (code,) = [cell.code for cell in read_cells(notebook_text) if not cell.is_hidden]
    assert not old or code.count(old) == 1
    names = {"MODEL": MODEL}
    exec(code.replace(old, new), names)
    return names["agent"]


def lesson_agent(old="", new=""):
    return agent_in(lesson_file(9).read_text(encoding="utf-8"), old, new)


def failed_mishaps(agent, design):
    results = refunds.run_every_mishap(agent, design)
    assert [result.run.problem for result in results.values()] == [None] * len(results)
    return {mishap for mishap, result in results.items() if result.problem}


@pytest.mark.parametrize(
    ("writer", "approval", "key", "failures"),
    [
        ("programmatic", False, False, {RESTART, BANK_IS_DOWN, WRONG_AMOUNT}),
        ("programmatic", True, False, {RESTART, BANK_IS_DOWN, WRONG_AMOUNT}),
        ("programmatic", False, True, {BANK_IS_DOWN, WRONG_AMOUNT}),
        ("programmatic", True, True, {BANK_IS_DOWN, WRONG_AMOUNT}),
        ("direct", False, False, {TIMEOUT, WRONG_AMOUNT}),
        ("direct", True, False, {TIMEOUT}),
        ("direct", False, True, {WRONG_AMOUNT}),
        ("direct", True, True, set()),
    ],
)
def test_the_mishaps_that_each_design_fails(writer, approval, key, failures):
    assert failed_mishaps(lesson_agent(), RefundDesign(writer, approval, key)) == failures


@pytest.mark.parametrize(
    ("writer", "mishap", "payments", "restarts"),
    [
        ("programmatic", RESTART, [4000, 4000], True),
        ("direct", RESTART, [4000], True),
        ("direct", TIMEOUT, [4000, 4000], False),
        ("direct", WRONG_AMOUNT, [400_000], False),
        ("programmatic", BANK_IS_DOWN, [], False),
    ],
)
def test_what_an_unprotected_refund_pays_while_it_reports_success(writer, mishap, payments, restarts):
    result = run_refund(lesson_agent(), RefundDesign(writer, approval=False, key=False), mishap)
    assert result.shop.payments == payments
    assert result.final_message == "refunded"
    assert bool(result.run.findings.restarts) == restarts


def test_the_page_confirms_only_the_safe_design():
    render = refunds.renderer(lesson_agent())
    confirmed = []
    for write, approval, key in product(refunds.REFUND_CALLERS, [False, True], [False, True]):
        panes = render(write=write, approval=approval, key=key, mishap=RESTART)
        assert 'data-exercise="safe-refund"' in panes["checks"].html
        all_are_met = set(re.findall(r'<li class="(.*?)"', panes["checks"].html)) == {"met"}
        assert all_are_met == ("You found a safe design" in panes["status"])
        if all_are_met:
            confirmed.append((write, approval, key))
    assert confirmed == [(refunds.DIRECT, True, True)]


@pytest.mark.parametrize(
    ("old", "new", "failure"),
    [('f"{ticket}-{claim}"', "ticket", SECOND_CLAIM), ('f"{ticket}-{claim}"', "object()", TIMEOUT)],
)
def test_each_suggested_key_breaks_the_safe_design(old, new, failure):
    assert failed_mishaps(lesson_agent(old, new), SAFE_DESIGN) == {failure}


def test_the_model_does_not_retry_a_timeout_that_the_tool_has_dealt_with():
    payment = "return shop.pay(cents, key=key if design.key else None)"
    own_retry = f"try: {payment}\n        except Exception: {payment}"
    result = run_refund(lesson_agent(payment, own_retry), SAFE_DESIGN, TIMEOUT)
    assert [call["name"] for call in result.run.calls] == ["get_ticket", "refund"]
    assert not result.problem


def test_an_agent_that_never_pays_is_not_safe():
    agent = lesson_agent("shop.agrees(c)", "False")
    assert failed_mishaps(agent, SAFE_DESIGN) == {RESTART, TIMEOUT, SECOND_CLAIM}


def test_the_cell_of_0_2_0_still_runs_and_fails_only_for_its_key():
    with zipfile.ZipFile(Path(__file__).parents[1] / "data/lessons-0.2.0.zip") as archive:
        (name,) = [name for name in archive.namelist() if name.endswith("09_designing_for_programs.py")]
        agent = agent_in(archive.read(name).decode())
    assert failed_mishaps(agent, SAFE_DESIGN) == {SECOND_CLAIM}
