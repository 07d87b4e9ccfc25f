"""The table of rules, and the guide to adding one."""

import re

import pytest
from support.paths import ROOT

from ptc_lab import contents
from ptc_lab.contract import RULES, Violation, rule_behind, rules
from ptc_lab.contract.losses import Invalid
from ptc_lab.contract.rule import one_line
from ptc_lab.probe import catalog
from ptc_lab.standin.errors import explain


def test_every_rule_names_a_lesson_that_exists():
    assert {f"{rule.lesson}.html" for rule in RULES.values()} <= {lesson.page for lesson in contents.lessons()}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_no_text_of_a_rule_is_taken_for_the_error_message_of_another(rule):
    loss = Invalid(item={}, at=0, field="id", why="is wrong")
    assert rule_behind(explain(Violation(rule, loss))) is rule


def test_the_advice_to_use_the_repair_mentions_its_state_and_ends_with_the_command():
    advice = one_line(["a", "b"])
    assert "repairing(programmatic=['a', 'b'])" in advice and "state=" in advice
    assert advice.endswith("ptc-lab proxy --upstream URL --programmatic a --programmatic b")


def test_the_example_in_the_guide_to_adding_a_rule_works(monkeypatch):
    guide = (ROOT / "docs/adding-a-rule.md").read_text(encoding="utf-8")
    rule_source, test_source = re.findall(r"```py\n(.*?)```", guide, re.DOTALL)

    rule_module = {"__name__": f"{rules.__name__}.statuses", "__package__": rules.__name__}
    exec(rule_source, rule_module)
    rule = rule_module["output_in_progress"]
    monkeypatch.setitem(RULES, rule.id, rule)

    (probe_source,) = re.findall(r"(?m)^\+ +(Probe.*),$", guide)
    probe = eval(probe_source, vars(catalog))
    assert probe.rule == rule.id

    test_module = {}
    exec(test_source, test_module)
    test_module["test_the_checker_reports_only_an_output_in_progress"]()
    test_module["test_the_stand_in_refuses_an_output_in_progress"]()
