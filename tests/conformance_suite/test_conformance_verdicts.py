"""The test passes right agents and fails wrong ones: calls, results, repeats, users, answers and long programs."""

import dataclasses
import datetime
import json
import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from typing import Annotated, Literal

import httpx2
import pydantic
import pytest
from support.plain_agent import Agent

from ptc_lab import conformance
from ptc_lab.conformance_suite import recording_standin
from ptc_lab.conformance_suite.agents import run_function
from ptc_lab.conformance_suite.cases import plan_cases
from ptc_lab.conformance_suite.conversations import Conversations
from ptc_lab.conformance_suite.printed_data import is_unparsable_data
from ptc_lab.conformance_suite.program import FINISHED
from ptc_lab.conformance_suite.runner import ConformanceRun
from ptc_lab.conformance_suite.structured import structured_answer
from ptc_lab.http.server import serve_in_background

pytestmark = pytest.mark.slow  # each test starts and stops a server

CALL = 'get_ticket({"id":"T1"})'
HOSTED = {"type": "programmatic_tool_calling"}
PARAMETERS = {"type": "object", "properties": {"id": {"type": "string"}}}
TOOL = {"type": "function", "name": "get_ticket", "parameters": PARAMETERS, "allowed_callers": ["programmatic"]}
WITH_SCHEMA = {"output_schema": {"type": "object"}}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(recording_standin, "FIRST_REPLY_SECONDS", 0)
    monkeypatch.setattr(recording_standin, "HOLD_SECONDS", 0.05)


def report_on(agent, case="one", calls=(CALL,), **options):
    return conformance(agent, calls, cases=[case], timeout=30, **options)


def verdict_on(agent, case="one", calls=(CALL,), **options):
    return report_on(agent, case, calls, **options).cases[0]


def lossy(items):
    kept = [item for item in items if item.get("type") not in ("program", "reasoning", "program_output")]
    return [{key: value for key, value in item.items() if key != "caller"} for item in kept]


# The calls


@pytest.mark.parametrize(
    ("call", "parameters", "says"),
    [
        ('get_ticket({"ticket": "T1"})', PARAMETERS, "no parameter 'ticket'; it has: id"),
        ('get_ticket({"id": 1})', PARAMETERS, "in the parameter 'id', 1 is not of type 'string'"),
        ("get_ticket({})", PARAMETERS | {"required": ["id"]}, "'id' is a required property"),
        ('get_ticket({"x": 1})', {"$ref": "#/$defs/a", "$defs": {"a": PARAMETERS}}, "no parameter 'x'"),
        ('get_ticket("T1")', PARAMETERS, "takes a JSON object"),
    ],
)
def test_a_call_that_does_not_fit_is_named_before_any_tool_runs(call, parameters, says):
    agent = Agent(declared={"parameters": parameters})
    report = conformance(agent, ['add-note({"id": "T1"})', call])
    assert [case.outcome for case in report.cases] == ["bad-call", *["skipped"] * 4]
    assert says in report.cases[0].cause and agent.ran == []


def test_a_schema_may_allow_other_parameters():
    agent = Agent(declared={"parameters": PARAMETERS | {"additionalProperties": True}})
    assert verdict_on(agent, calls=['get_ticket({"x": 1})']).ok


@pytest.mark.parametrize("as_item", [False, True])
@pytest.mark.parametrize("name", ["get_ticket", "crm__get_ticket"])
def test_tools_in_namespaces_and_in_additional_tools_count_as_declared(name, as_item):
    tool = TOOL if name == "get_ticket" else {"type": "namespace", "name": "crm", "description": "", "tools": [TOOL]}
    item = {"type": "additional_tools", "role": "developer", "tools": [tool]}
    agent = Agent(names=(), edit=lambda items: [item, *items]) if as_item else Agent(options={"tools": [tool, HOSTED]})
    assert verdict_on(agent, calls=[f'{name}({{"id": "T1"}})']).ok
    assert verdict_on(agent, calls=[f'{name}({{"id": 1}})']).outcome == "bad-call"
    assert f"it has: {name}" in verdict_on(agent, calls=["other()"]).cause


def test_a_remote_reference_is_not_fetched_and_the_report_says_what_was_not_checked():
    fetched = []

    async def app(scope, receive, send):
        fetched.append(scope["path"])

    with serve_in_background(app) as url:
        parameters = {"type": "object", "properties": {"id": {"$ref": f"{url}/id.json"}}}
        report = report_on(Agent(declared={"parameters": parameters}))
    assert report.ok and not fetched
    assert "not fully checked" in report.to_dict()["cases"][0]["notes"][0] and "Note" in str(report)


# The results


class Ticket(pydantic.BaseModel):
    title: str
    cents: int


@dataclasses.dataclass
class Order:
    cents: int


PRINTED = [
    str({"cents": 4000, "late": True}), str({1: "a"}), str({"paid": Decimal("1.5")}), str([{"a": None}]), str(["a"]),
    str([None]), str((1, "a")), str({1, 2}), str(Ticket(title="it's late", cents=1)), repr(Ticket(title="a", cents=1)),
    str(Order(1)), str([Order(1)]), str(OrderedDict(a=1)), repr(Decimal("1.5")), str(object()), '{"cents": 40',
    '{"cen', "[1, 2, 3", '["a", "b', '{"a": NaN}', "{ cents: 4000 }", "[object Object]", '"{\\"cents\\": 40',
    str({"text": "x" * 100_000}), str(tuple(range(5000))), json.dumps(list(range(50_000)))[:-9],
    "<QuerySet [{'id': 1}]>", "<Response [200]>", str(b'{"id": 1}'), str(bytearray(b"[1]")),
    "[object Promise]", "Promise { <pending> }", "{id=T1, status=open}", "[{id=T1}]", "Ticket[id=T1, status=open]",
    "Ticket{id=T1}", "com.shop.Ticket@1b6d3586", "map[id:T1 status:open]", "&{T1 open}", "{ID:T1 Status:open}",
    '{:id=>"T1"}', '#<Ticket id: "T1">', "{ Id = T1, Status = open }", "Ticket { Id = T1 }", "title='a'",
    "System.Collections.Generic.List`1[Ticket]", "Array\n(\n    [id] => T1\n)", str([[None]]), str([["a"], ["b"]]),
    str([[Order(1)]]), str(["a] b"]), "[1, 2]\n[3, 4]", "{'a': 1} and 3 more", str({"a": {"b": 1}}),
]  # fmt: skip
PLAIN = [
    "Error: no such ticket", "[INFO] done", "[1] First result", "[2026-01-01 12:00] started", "{name} was not found",
    "(no results)", "Ticket(s) closed: 3", "ValueError('no such ticket')", "x=5 is too large", "status=ok", "1,000",
    "None", "", '{"cents": 4000}', "[1, 2]", "[]", "12.5", '"Quoted" is a word', "[link](page)", "[404] Not found",
    "[[Onboarding]] is the page you want.", "[1, 2] Smith et al. say so.", "{{name}}, your order has shipped.",
    "[(555) 010-0000] called", "exit_code=0", "System.Exception: no such ticket", "Ticket[1] is open", "Ann@example",
]  # fmt: skip


@pytest.mark.parametrize("quote", [str, json.dumps])
def test_data_that_is_not_json_is_told_from_plain_text(quote):
    assert [text[:50] for text in PRINTED if not is_unparsable_data(quote(text))] == []
    assert [text for text in PLAIN if is_unparsable_data(quote(text))] == []


@pytest.mark.parametrize(
    "agent",
    [
        Agent(output=str({"cents": 4000})),
        Agent(output=json.dumps(str(Order(1))), declared=WITH_SCHEMA),
        Agent(output=[{"type": "input_text", "text": '{"cents": 40'}]),
    ],
)
def test_a_result_that_no_program_can_parse_fails(agent):
    assert verdict_on(agent).outcome == "unparsable"


@pytest.mark.parametrize(
    ("output", "says", "passes_repaired", "passes_with_schema"),
    [
        (str({"cents": 1}), "test again with --repair (", True, True),
        (str(Ticket(title="a", cents=1)), "--repair --programmatic NAME=SCHEMA.json", False, True),
        (str({"paid": Decimal("1.5")}), "cannot convert", False, False),
    ],
)
def test_the_advice_on_an_unparsable_result_is_true(output, says, passes_repaired, passes_with_schema):
    agent = Agent(output=output)
    assert says in verdict_on(agent).advice
    assert verdict_on(agent, repair=True).ok == passes_repaired
    assert verdict_on(agent, repair=True, programmatic={"get_ticket": {"type": "object"}}).ok == passes_with_schema


def test_the_recommended_proxy_has_the_schemas_that_were_tested():
    agent = Agent(output=str(Ticket(title="a", cents=1)))
    report = report_on(agent, repair=True, programmatic={"get_ticket": Ticket})
    assert report.ok and "--programmatic get_ticket=get_ticket.json" in str(report)
    assert "save this schema as get_ticket.json" in str(report) and '"cents":{' in str(report)


@pytest.mark.parametrize("case", ["one", "batch", "failing"])
@pytest.mark.parametrize(
    ("declared", "received"),
    [
        ({}, {"type": "string", "value": '{"b": 1, "a": 2}'}),
        (WITH_SCHEMA, {"type": "object", "value": '{"a":2,"b":1}'}),
    ],
)
def test_the_program_says_what_it_received(case, declared, received):
    report = report_on(Agent(output='{"b": 1, "a": 2}', declared=declared), case)
    (result,) = report.to_dict()["cases"][0]["results"]
    assert report.ok and (result["returned"], result["received"]) == ('{"b": 1, "a": 2}', received)
    assert f"The program received  {received['type']}: {received['value']}" in str(report)


@pytest.mark.parametrize("case", ["one", "failing"])
def test_plain_text_passes_and_is_shown_short_and_safe(case):
    agent = Agent(output="Error: sk-abcdefghijklmnop \x1b[2J" + "\x00" * 100_000)
    report = report_on(agent, case)
    assert report.ok and str(report).count(r"Error: sk-[hidden] \x1b[2J") == 2
    shown = str(report) + json.dumps(report.to_dict()) + agent.said[0]
    assert "abcdefgh" not in shown and "\x1b" not in shown and len(shown) < 6000


def test_with_the_repair_the_report_shows_both_sides_of_it():
    (result,) = verdict_on(Agent(output="No such ticket", declared=WITH_SCHEMA), repair=True).results
    assert result.returned == "No such ticket" and "No such ticket" in result.received.value


@pytest.mark.parametrize(
    ("agent", "outcome"),
    [
        (Agent(output='{"units": 0}'), "finished"),
        (Agent(output='{"units": 0}', declared=WITH_SCHEMA), "finished"),
        (Agent(output='{"other": 1}'), "field-missing"),
        (Agent(output='{"units": null}'), "field-missing"),
        (Agent(output="Twelve units"), "field-missing"),
    ],
)
def test_a_program_can_be_made_to_read_a_field(agent, outcome):
    (case,) = cases = plan_cases([CALL, "add-note()"], ["several"], fields={"get_ticket": "units"})
    run = ConformanceRun(partial(run_function, agent), cases, repair=False, timeout=30, record=None)
    assert run.run_case(case).outcome == outcome


# Repeats


def answers_twice(items):
    return items + [item for item in items[-1:] if item.get("type") == "function_call_output"]


class Retrying(Agent):
    """Sends each continuation twice, and may run its tool again in between."""

    second_output = None

    def ask(self, url, history):
        if len(history) > 1:
            super().ask(url, history)
            if self.second_output:
                history[-1] = history[-1] | {"output": self.second_output}
        return super().ask(url, history)


def test_a_call_answered_twice_fails_whether_or_not_the_repair_hides_it():
    verdict = verdict_on(Agent(edit=lambda items: answers_twice(lossy(items))), repair=True)
    assert (verdict.outcome, verdict.repeated_calls) == ("repeated", [CALL])
    report = report_on(Agent(edit=answers_twice))
    assert report.cases[0].outcome == "refused" and "The repair may fix this" not in str(report)


@pytest.mark.parametrize("repair", [False, True])
def test_a_retry_is_a_repeat_only_if_its_output_differs(repair):
    agent = Retrying(edit=lossy if repair else list)
    assert verdict_on(agent, "several", repair=repair).ok
    agent.second_output = '{"again": true}'
    assert verdict_on(agent, "several", repair=repair).outcome == "repeated"


def test_the_report_says_that_it_cannot_see_what_a_retrying_agent_ran():
    assert "got the call" in verdict_on(Retrying(), "several").notes[0]
    assert verdict_on(Agent(), "several").notes == []


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("steps_lost", [2, 3])
def test_an_agent_that_goes_back_to_an_old_checkpoint_is_stopped_before_a_call_runs_again(steps_lost, repair):
    agent = Agent(edit=lossy if repair else list)

    def step(url, history):
        output = agent.ask(url, history)
        return history + output + [agent.answer(item) for item in output if item["type"] == "function_call"]

    def goes_back(url):
        history = checkpoint = step(url, [{"role": "user", "content": "Go."}])
        for _ in range(steps_lost):
            history = step(url, history)
        step(url, checkpoint)

    calls = [f'get_ticket({{"id":"T{number}"}})' for number in range(3)]
    verdict = verdict_on(goes_back, "several", calls, repair=repair)
    assert (verdict.outcome, verdict.repeated_calls) == ("repeated", calls[1:2])
    assert agent.ran == calls and "old history" in verdict.cause


@pytest.mark.parametrize("repair", [False, True])
def test_a_masked_output_is_not_said_to_be_a_second_run_for_certain(repair):
    def mask(items):
        return [item | {"output": "[cleared]"} if "output" in item else item for item in items[:-1]] + items[-1:]

    verdict = verdict_on(Agent(edit=mask), "several", repair=repair)
    assert verdict.outcome == "repeated" and "either ran the call again or replaced the first output" in verdict.cause
    assert "If the tool ran again" in verdict.advice and "masks" in verdict.advice


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("reminder", [[], [{"role": "user", "content": "Use the results above."}]])
def test_a_chat_that_drops_the_last_response_of_each_turn_fails(reminder, repair):
    def without_ending(items):
        kept = [item for item in items if item.get("type") not in ("program_output", "message")]
        return kept + reminder if "output" in items[-1] else kept

    verdict = verdict_on(Agent(turns=2, edit=without_ending), repair=repair)
    assert verdict.outcome == "broken" and "lacks the response that ended the program" in verdict.cause


def test_an_http_retry_of_the_first_request_is_no_second_task():
    class LosesItsFirstReply(Agent):
        def ask(self, url, history):
            body = {"model": "m", "input": history, "tools": [TOOL, HOSTED], "store": False}
            for count in "01":
                headers = {"x-stainless-retry-count": count}
                response = httpx2.post(f"{url}/responses", json=body, headers=headers, trust_env=False)
            return response.json()["output"]

    agent = LosesItsFirstReply()
    assert verdict_on(agent).ok and agent.ran == [CALL]


def test_shortening_an_output_of_a_finished_turn_is_no_repeat():
    def shorten(items):
        is_second_turn = sum(item.get("role") == "user" for item in items) == 2
        return [*items[:4], items[4] | {"output": "cut"}, *items[5:]] if is_second_turn else items

    assert verdict_on(Agent(turns=2, edit=shorten)).ok


# Several users


def service(*agents):
    """Runs the agents at once. None answers its first call until all have one."""
    barrier = threading.Barrier(len(agents), timeout=20)

    def wait_once(agent):
        agent.before_answering = None
        barrier.wait()

    def serve(url):
        for agent in agents:
            agent.before_answering = partial(wait_once, agent)
        with ThreadPoolExecutor(len(agents)) as pool:
            list(pool.map(lambda agent: agent(url), agents))

    return serve


@pytest.mark.parametrize("case", ["several", "late", "failing"])
@pytest.mark.parametrize("repair", [False, True])
def test_users_with_different_questions_pass(case, repair):
    users = [Agent(task=f"Order {number}", turns=4, edit=lossy if repair else list) for number in (1, 10, 100)]
    report = report_on(service(*users), case, repair=repair)
    assert report.ok, str(report)


@pytest.mark.parametrize("field", ["user", "safety_identifier"])
def test_named_users_may_ask_the_same_question(field):
    assert verdict_on(service(*(Agent(options={field: name}) for name in "abc"))).ok


def test_users_who_ask_the_same_question_before_any_is_answered_pass(monkeypatch):
    def wait_for_all(api, task):
        api._changed.notify_all()
        api._changed.wait_for(lambda: len(api.conversations.tasks) == 3, 20)  # in place of the delay
        return admit(api, task)

    admit = recording_standin.RecordingStandIn._admit
    monkeypatch.setattr(recording_standin.RecordingStandIn, "_admit", wait_for_all)
    assert verdict_on(service(Agent(), Agent(), Agent())).ok


def test_a_later_user_may_ask_the_same_question_if_the_first_goes_on(monkeypatch):
    second_has_asked = threading.Event()

    def begin(conversations, *arguments, **options):
        if conversations.tasks:
            second_has_asked.set()
        return original(conversations, *arguments, **options)

    original = Conversations.begin
    monkeypatch.setattr(Conversations, "begin", begin)
    monkeypatch.setattr(recording_standin, "HOLD_SECONDS", 20)

    def serve(url):
        with ThreadPoolExecutor() as pool:
            Agent(before_answering=lambda: (pool.submit(Agent(), url), second_has_asked.wait(20)))(url)

    verdict = verdict_on(serve)
    assert verdict.ok and verdict.requests == 4


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (Agent(limit=1), {}),
        (Agent(), {}),
        (Agent(options={"user": "a", "metadata": {"trace": "1"}}), {"options": {"user": "a", "metadata": {}}}),
        (Agent(), {"options": {"temperature": 0.5, "model": "fallback"}}),
        (Agent(), {"edit": lambda items: [items[0] | {"id": "msg_2"}, *items[1:]]}),
        (Agent(limit=1), {"task": "Go. The tool said {}."}),
        (Agent(options={"instructions": "It is 10:15:01."}), {"options": {"instructions": "It is 10:15:02."}}),
        (Agent(options={"instructions": "Now: 1767323045"}), {"options": {"instructions": "Now: 1767323046"}}),
        (Agent(limit=1), {"options": {"instructions": "Second attempt."}}),
    ],
)
def test_a_task_that_may_have_been_sent_again_is_withheld_and_the_doubt_is_stated(first, again):
    second = Agent(**again)
    report = report_on(lambda url: (first(url), second(url)))
    assert (report.cases[0].outcome, second.ran) == ("restarted", [])
    assert "cannot tell" in report.cases[0].cause and "The repair may fix this" not in str(report)


@pytest.mark.parametrize("second", [{"user": "b"}, {"instructions": "Review the work."}])
def test_another_user_or_agent_may_ask_a_finished_question(second):
    assert verdict_on(lambda url: (Agent(options={"user": "a"})(url), Agent(options=second)(url))).ok


def no_second_question(items):
    return items[:1] + [item for item in items[1:] if item.get("role") != "user"]


def only_text_after_the_answer(items):
    if not any(item.get("role") == "assistant" for item in items):
        return items
    return [items[0], {"role": "assistant", "content": FINISHED}]


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("edit", [no_second_question, only_text_after_the_answer])
def test_a_history_that_is_sent_again_after_the_final_message_is_withheld(edit, repair):
    agent = Agent(turns=3, edit=edit)
    verdict = verdict_on(agent, repair=repair)
    assert (verdict.outcome, agent.ran) == ("restarted", [CALL]) and "no new message" in verdict.cause


def test_a_task_that_is_given_up_for_another_fails():
    verdict = verdict_on(lambda url: (Agent(limit=1)(url), Agent(task="Something else.")(url)))
    assert verdict.outcome == "unfinished" and "in other words" in verdict.cause


def test_going_back_into_a_finished_task_without_its_program_is_withheld():
    def forgets_the_ending(items):
        if sum(item.get("role") == "user" for item in items) < 2:
            return items
        return [item for item in lossy(items) if item.get("role") != "assistant"]

    agent = Agent(turns=2, edit=forgets_the_ending)
    assert verdict_on(agent).outcome == "restarted" and agent.ran == [CALL]


def own_ids(items):
    return [item | {"call_id": "c1", "id": None} if "call_id" in item else item for item in lossy(items)]


def inserts_a_message(items):
    return [*items[:-1], {"role": "assistant", "content": "One moment."}, items[-1]] if items[1:] else items


@pytest.mark.parametrize(
    ("edit", "rule"),
    [
        (lossy, "program-and-caller-dropped"),
        (own_ids, "program-and-caller-dropped"),
        (inserts_a_message, "message-inserted"),
    ],
)
def test_one_restart_among_good_conversations_is_withheld(edit, rule):
    bad = Agent(task="Bad.", edit=edit)
    verdict = verdict_on(service(Agent(task="One."), bad, Agent(task="Two.")))
    assert (verdict.outcome, bad.ran, verdict.finding.rule.id) == ("restarted", [CALL], rule)


@pytest.mark.parametrize(
    ("bad", "case", "outcome"),
    [
        ({"limit": 1}, "one", "unfinished"),
        ({"limit": 2}, "late", "unfinished"),
        ({"output": "{'a': 1}"}, "one", "unparsable"),
    ],
)
def test_one_bad_conversation_among_good_ones_fails_the_case(bad, case, outcome):
    assert verdict_on(service(Agent(task="One."), Agent(**bad), Agent(task="Two.")), case).outcome == outcome


# The final message


class Node(pydantic.BaseModel):
    children: list["Node"]
    parent: "Node | None"


class Answer(pydantic.BaseModel, extra="forbid"):
    summary: Annotated[str, pydantic.Field(min_length=40, max_length=50)]
    code: Annotated[str, pydantic.Field(pattern="^[A-Z]{1,3}$")]
    cents: Annotated[int, pydantic.Field(gt=100, multiple_of=25)]
    share: Annotated[float, pydantic.Field(gt=0, lt=1)]
    state: Literal["open", "closed"]
    due: datetime.datetime
    tickets: Annotated[list[Ticket], pydantic.Field(min_length=2)]
    pair: tuple[int, bool]
    tree: Node
    either: Ticket | int


def wanting(schema):
    return {"text": {"format": {"type": "json_schema", "name": "answer", "schema": schema}}}


@pytest.mark.parametrize("case", ["one", "late", "failing"])
def test_the_final_message_fits_the_requests_schema(case):
    agent = Agent(options=wanting(Answer.model_json_schema()))
    assert verdict_on(agent, case).ok
    Answer.model_validate_json(agent.said[0])


def test_the_final_message_is_plain_text_unless_json_is_asked_for():
    plain, structured = Agent(), Agent(options={"text": {"format": {"type": "json_object"}}})
    assert verdict_on(plain).ok and verdict_on(structured).ok
    assert plain.said == [FINISHED] and json.loads(structured.said[0]) == {"answer": FINISHED}


@pytest.mark.parametrize(
    "field",
    [{"type": "string", "pattern": r"^T-\d{4}$"}, {"$ref": "#"}, {"$ref": "http://127.0.0.1:9/a"}, {"type": 5}, False],
)
def test_where_no_message_fits_the_report_names_the_option(field):
    agent = Agent(options=wanting({"type": "object", "properties": {"a": field}, "required": ["a"]}))
    report = report_on(agent)
    assert report.cases[0].outcome == "no-answer" and "--answer" in str(report) and agent.ran == []
    assert report_on(agent, answer='{"a": "T-1234"}').ok and agent.said == ['{"a": "T-1234"}']


def test_an_agent_that_rejects_the_final_message_is_told_of_the_option():
    def wants_json(url):
        agent = Agent()
        agent(url)
        json.loads(agent.said[0])

    verdict = verdict_on(wants_json)
    assert verdict.outcome == "crashed" and "--answer" in verdict.advice
    assert verdict_on(wants_json, answer='{"text": "x"}').ok
    assert "--answer" not in verdict_on(raises_at_its_limit, "long").advice


def test_the_parts_of_all_of_are_combined():
    parts = [{"properties": {name: {"const": name}}, "required": [name]} for name in "ab"]
    assert json.loads(structured_answer(wanting({"allOf": parts}))("text")) == {"a": "a", "b": "b"}


# A long program


def test_the_case_long_has_30_pauses():
    agent = Agent(limit=31)
    assert verdict_on(agent, "long").ok and len(agent.ran) == 30


def raises_at_its_limit(url):
    Agent(limit=10)(url)
    raise RuntimeError("Max turns exceeded")


@pytest.mark.parametrize(("agent", "outcome"), [(Agent(limit=10), "unfinished"), (raises_at_its_limit, "crashed")])
def test_the_case_long_finds_an_iteration_limit(agent, outcome):
    report = report_on(agent, "long")
    assert report.cases[0].outcome == outcome
    assert "at pause 10 of 30, which looks like an iteration limit" in str(report) and "max_turns" in str(report)


@pytest.mark.parametrize("role", ["system", "developer", "user"])
def test_a_timestamp_in_a_message_does_not_make_a_rerun_a_new_task(role):
    def agent(url):
        for second in (1, 2):
            now = {"role": role, "content": f"It is 2027-01-02T10:00:0{second}.5"}
            history = [now, {"role": "user", "content": "Go."}]
            while True:
                output = httpx2.post(f"{url}/responses", json=request | {"input": history}).json()["output"]
                calls = [item for item in output if item["type"] == "function_call"]
                history += [*output, *(answer_to(call) for call in calls)]
                if output[-1]["type"] == "message":
                    break

    def answer_to(call):
        return {"type": "function_call_output", "call_id": call["call_id"], "caller": call["caller"], "output": "{}"}

    request = {"model": "any", "tools": [TOOL, HOSTED]}
    assert verdict_on(agent).outcome == "restarted"


def test_users_who_differ_only_by_a_number_in_the_instructions_are_told_apart():
    def two_customers(url):
        for number in (48213, 48214):
            Agent(options={"instructions": f"You serve customer {number}."})(url)

    assert report_on(two_customers).ok
