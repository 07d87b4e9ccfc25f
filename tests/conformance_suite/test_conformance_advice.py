"""What the report tells a first-time user is true, and following it works."""

import json
import re

import pytest
from support.plain_agent import Agent

from ptc_lab import conformance, repairing

pytestmark = pytest.mark.slow  # each case starts and stops a server

CALL = 'get_ticket({"id":"T1"})'
HOSTED = {"type": "programmatic_tool_calling"}
ADD_HOSTED_TOOL = 'add {"type": "programmatic_tool_calling"} to the tools'
ADD_ALLOWED_CALLERS = 'add "allowed_callers": ["direct", "programmatic"] to the definition of get_ticket'


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr("ptc_lab.conformance_suite.recording_standin.FIRST_REPLY_SECONDS", 0)


def report_on(agent, calls=(CALL,), case="one", **options):
    return conformance(agent, calls, cases=[case], **options)


def unwrapped(report):
    return " ".join(str(report).split())


def suggested_schema(report):
    return json.loads(re.search(r"First save this schema as get_ticket\.json:\n(.*)", str(report))[1])


@pytest.mark.parametrize(
    ("output", "json_type"),
    [
        ('{"status": "open"}', "object"),
        ("{'status': 'open'}", "object"),  # the repair converts this to JSON
        (json.dumps({"longer than the report shows": "x" * 1000}), "object"),
        ("[1, 2]", "array"),
    ],
    ids=["object", "printed dict", "long object", "array"],
)
def test_a_json_result_that_arrives_as_a_string_gets_a_schema_that_works(output, json_type):
    agent = Agent(output=output)
    report = report_on(agent, repair=True)
    assert report.ok
    assert "--programmatic get_ticket=get_ticket.json\n" in str(report)
    assert "This run did not use the schema" in unwrapped(report)

    with_schema = report_on(agent, repair=True, programmatic={"get_ticket": suggested_schema(report)})
    assert with_schema.ok
    assert f"The program received  {json_type}:" in str(with_schema)
    assert "This run did not use the schema" not in unwrapped(with_schema)


@pytest.mark.parametrize(
    "agent",
    [
        Agent(output="No such ticket"),
        Agent(output="12"),
        Agent(output='{"status": "open"}', declared={"output_schema": {"type": "object"}}),
    ],
    ids=["plain text", "number", "has a schema"],
)
def test_no_schema_is_suggested_for_a_tool_that_needs_none(agent):
    report = report_on(agent, repair=True)
    assert "--programmatic get_ticket\n" in str(report)
    assert "schema" not in str(report)


def test_no_schema_is_suggested_for_a_custom_tool_which_cannot_have_one():
    class CustomToolAgent(Agent):
        def __call__(self, url):
            history = [{"role": "user", "content": "Go."}]
            history += self.ask(url, history)
            link = {"call_id": history[-1]["call_id"], "caller": history[-1]["caller"]}
            self.ask(url, [*history, {"type": "custom_tool_call_output", "output": "{}", **link}])

    tool = {"type": "custom", "name": "get_ticket", "allowed_callers": ["programmatic"]}
    report = report_on(CustomToolAgent(options={"tools": [tool, HOSTED]}), ['get_ticket("T1")'], repair=True)
    assert "--programmatic get_ticket\n" in str(report)


def test_a_tool_that_returns_an_object_or_an_array_gets_a_schema_for_both():
    agent = Agent()
    outputs = iter(["{}", "[]"])
    agent.before_answering = lambda: setattr(agent, "output", next(outputs))
    report = report_on(agent, case="several", repair=True)
    assert suggested_schema(report) == {"type": ["array", "object"]}


def test_a_result_that_the_agents_own_repair_converted_is_not_said_to_come_from_the_tool():
    class RepairedAgent(Agent):
        def ask(self, url, history):
            tool = {"type": "function", "name": "get_ticket", "parameters": {"type": "object"}}
            body = {"model": "any", "input": history, "tools": [tool], "store": False}
            return http.post(f"{url}/responses", json=body).json()["output"]

    with repairing(programmatic=["get_ticket"], trust_env=False) as http:
        report = report_on(RepairedAgent(output="{'paid': True}"))
    assert report.ok
    assert re.search(r'The agent sent +\{"paid": ?true\}', str(report))
    assert "tool returned" not in str(report)


@pytest.mark.parametrize(
    ("agent", "expected_changes"),
    [
        (Agent(hosted=False, callers=["direct"]), [ADD_HOSTED_TOOL, ADD_ALLOWED_CALLERS]),
        (Agent(hosted=False), [ADD_HOSTED_TOOL]),
        (Agent(callers=["direct"]), [ADD_ALLOWED_CALLERS]),
    ],
    ids=["both", "hosted tool", "allowed_callers"],
)
def test_an_agent_without_ptc_is_told_what_to_add_before_it_is_offered_the_repair(agent, expected_changes):
    fix, _, repair_offer = unwrapped(report_on(agent)).partition("The repair may fix this")
    assert [change for change in (ADD_HOSTED_TOOL, ADD_ALLOWED_CALLERS) if change in fix] == expected_changes
    assert "repair=True" in repair_offer


def test_an_agent_that_makes_both_changes_passes():
    assert report_on(Agent(hosted=True, callers=["direct", "programmatic"])).ok


def test_a_pass_names_a_mistake_that_the_checker_only_warns_of():
    class DropsHostedTool(Agent):
        def ask(self, url, history):
            self.hosted = len(history) == 1
            return super().ask(url, history)

    report = report_on(DropsHostedTool())
    assert report.ok
    assert "the request has no programmatic_tool_calling tool. That does not fail the case" in unwrapped(report)


def test_a_correct_agent_gets_no_note():
    report = conformance(Agent(turns=2), [CALL])
    assert [verdict.notes for verdict in report.cases] == [[]] * 5


def test_the_advice_to_enable_ptc_names_the_tools_of_every_case():
    report = conformance(Agent(callers=("direct",)), [CALL, "add-note({})"])
    assert f"{ADD_ALLOWED_CALLERS}, add-note." in unwrapped(report)
    assert f"{ADD_ALLOWED_CALLERS}." not in unwrapped(report)
