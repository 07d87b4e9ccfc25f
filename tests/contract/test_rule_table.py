"""The table of rules, and the guide to adding one."""

import re

import pytest
from support.paths import ROOT

from ptc_lab import contents
from ptc_lab.contract import RULES, Violation, rule_for_error_message, rules
from ptc_lab.contract.losses import InvalidValue
from ptc_lab.probe import catalog
from ptc_lab.standin.errors import explain_violation


def test_every_rule_names_a_lesson_that_exists():
    assert {f"{rule.lesson}.html" for rule in RULES.values()} <= {lesson.page for lesson in contents.lessons()}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_no_text_of_a_rule_is_taken_for_the_error_message_of_another(rule):
    loss = InvalidValue(item={}, index=0, field="id", problem="is wrong")
    assert rule_for_error_message(explain_violation(Violation(rule, loss))) is rule


def test_the_example_in_the_guide_to_adding_a_rule_works(monkeypatch):
    guide = (ROOT / "docs/adding-a-rule.md").read_text(encoding="utf-8")
    rule_source, test_source = re.findall(r"```py\n(.*?)```", guide, re.DOTALL)

    rule_module = {"__name__": f"{rules.__name__}.statuses", "__package__": rules.__name__}
    exec(rule_source, rule_module)
    rule = rule_module["output_in_progress"]
    monkeypatch.setitem(RULES, rule.id, rule)

    (probe_source,) = re.findall(r"(?ms)^\+ +(Probe\(.*?^\+    \)),$", guide)
    probe = eval(probe_source.replace("\n+", "\n"), vars(catalog))
    assert probe.rule == rule.id

    test_module = {}
    exec(test_source, test_module)
    test_module["test_the_checker_reports_only_an_output_in_progress"]()
    test_module["test_the_stand_in_refuses_an_output_in_progress"]()
