"""A second user turn must not hide a fault of the first, and a harmless edit of the first must not fail the test."""

import httpx2
import pytest
from support.plain_agent import Agent

from ptc_lab import conformance
from ptc_lab.conformance_suite.advice import EDITED_FINISHED_TURN
from ptc_lab.conformance_suite.conversations import without_times

pytestmark = pytest.mark.slow  # each case starts and stops a server

CALLS = ['get_ticket({"id":"T1"})']
TOOLS = [
    {"type": "function", "parameters": {"type": "object"}, "allowed_callers": ["programmatic"], "name": name}
    for name in Agent.names
] + [{"type": "programmatic_tool_calling"}]


def with_reminder(history):
    return [*history, {"role": "user", "content": "Be brief."}]


def with_note_after_results(history):
    return [*history, {"role": "user", "content": "Use the results."}] if "output" in history[-1] else history


class Nudging(Agent):
    """Writes "Go on." in the user's role whenever a response has neither a call nor a message."""

    def ask(self, url, history):
        if history[-1].get("type") == "program_output":
            history.append({"role": "user", "content": "Go on."})
        return super().ask(url, history)


@pytest.mark.parametrize(
    ("case", "agent", "outcome_after_case_one", "outcome_alone"),
    [
        ("late", Agent(turns=2, limit=2), "unfinished", "unclear"),
        ("late", Agent(turns=2, limit=2, edit=with_reminder), "unfinished", "unclear"),
        ("late", Agent(turns=2, limit=2, edit=with_note_after_results), "unfinished", "unclear"),
        ("late", Agent(turns=2, edit=with_note_after_results), "finished", "finished"),
        ("long", Agent(turns=2, limit=20), "unfinished", "unclear"),
        ("late", Nudging(), "finished", "unclear"),
        ("late", Nudging(turns=2), "finished", "unclear"),
        ("late", Agent(turns=2), "finished", "finished"),
        ("late", Agent(edit=with_reminder), "finished", "finished"),
    ],
)
def test_a_second_turn_does_not_hide_an_early_stop(case, agent, outcome_after_case_one, outcome_alone):
    report = conformance(agent, CALLS, cases=["one", case])
    assert [verdict.outcome for verdict in report.cases] == ["finished", outcome_after_case_one]
    assert conformance(agent, CALLS, cases=[case]).cases[0].outcome == outcome_alone


class AsksForTitle(Agent):
    """Takes a response with no call for the end of its turn, and then sends the history off for a title."""

    def __init__(self, message, **fields):
        super().__init__()
        self.message, self.fields = message, fields

    def ask(self, url, history):
        if history[-1].get("type") != "program_output":
            return super().ask(url, history)
        request = {"model": "small", "input": history + self.message, **self.fields}
        return httpx2.post(f"{url}/responses", json=request, trust_env=False).json()["output"]


@pytest.mark.parametrize(
    "agent",
    [
        AsksForTitle([{"role": "user", "content": "Give this a title."}]),
        AsksForTitle([], instructions="Write titles."),
        AsksForTitle([{"role": "system", "content": "Write titles."}], model="any"),
        AsksForTitle([{"role": "user", "content": "A title."}], model="any", tools=TOOLS, tool_choice="none"),
    ],
)
def test_a_request_for_a_title_does_not_hide_an_early_stop(agent):
    one, late = conformance(agent, CALLS, cases=["one", "late"]).cases
    assert one.ok and late.outcome == "unclear" and "another job" in late.cause


@pytest.mark.parametrize("case", ["one", "late"])
def test_an_agent_that_saves_no_final_message_fails_in_its_second_turn(case):
    def without_messages(history):
        return [item for item in history if item.get("role") != "assistant"]

    verdict = conformance(Agent(turns=2, edit=without_messages), CALLS, cases=[case]).cases[0]
    assert verdict.outcome == "broken" and "lacks the model's final message" in verdict.cause


def with_prefix(history):
    edited = {"role": "assistant", "content": "Bot: The test program finished."}
    return [edited if item.get("role") == "assistant" else item for item in history]


def with_old_results_masked(history):
    turn_start = max(index for index, item in enumerate(history) if item.get("role") == "user")
    masked = [item | {"output": "[old]"} if "output" in item else item for item in history[:turn_start]]
    return masked + history[turn_start:]


@pytest.mark.parametrize("edit", [with_prefix, with_old_results_masked])
def test_with_the_repair_an_agent_may_edit_a_finished_turn(edit):
    agent = Agent(turns=2, edit=edit, hosted=False, callers=("direct",))
    verdict = conformance(agent, CALLS, cases=["one"], repair=True).cases[0]
    assert verdict.ok and EDITED_FINISHED_TURN in verdict.notes
    assert len(agent.ran) == 2


class Pipeline(Agent):
    """Two agents work on one history in turn, each with its own system message and with no user message between."""

    def __call__(self, url):
        history = [{"role": "user", "content": self.task}]
        for role in ("You pay.", "You check."):
            for _ in range(self.limit):
                output = self.ask(url, [{"role": "system", "content": role}, *history])
                history += output + [self.answer(item) for item in output if item["type"] == "function_call"]
                if output[-1]["type"] == "message":
                    break


@pytest.mark.parametrize(("limit", "outcome"), [(20, "finished"), (2, "unfinished")])
def test_a_second_agent_is_no_restart_and_hides_no_early_stop(limit, outcome):
    report = conformance(Pipeline(limit=limit), CALLS, cases=["one", "late"])
    assert [verdict.outcome for verdict in report.cases] == ["finished", outcome]


def test_with_the_repair_a_second_agent_may_take_over_an_edited_turn():
    agent = Pipeline(edit=with_prefix, hosted=False, callers=("direct",))
    assert conformance(agent, CALLS, cases=["one"], repair=True).ok


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("It is 2027-01-04T03:04:05.6+01:00.", "It is 2027-01-05T13:14:15.7+01:00.", True),
        ("It is 4/1/27, 3 pm", "It is 5/1/27, 4 pm", True),
        ("Time 1767323045.678", "Time 1767323046.1", True),
        ("Refund up to 10.50", "Refund up to 99.95", False),
        ("Rate it 1-5", "Rate it 1-9", False),
    ],
)
def test_only_dates_and_times_are_ignored_when_two_requests_are_compared(one, other, are_alike):
    assert (without_times(one) == without_times(other)) is are_alike


def user(text):
    return {"role": "user", "content": text}


def with_reminder_in_place_of_question(items):
    return [user("<context>"), *(with_reminder(items[1:]) if items[1:] else items)]


CONTEXT = {"role": "assistant", "content": "I found this in the handbook."}
USER_MESSAGES = {
    "context stays, the question goes": (lambda items: [user("<context>"), *(items[1:] or items)], "unclear"),
    "only a reminder stays": (lambda items: [*(items[1:] or items), user(f"Step {len(items)}")], "unclear"),
    "a reminder counts down": (lambda items: [*items, user(f"{20 - len(items)} steps left")], "finished"),
    "the agent's own message stays": (lambda items: [*([] if items[1:] else items), CONTEXT, *items[1:]], "broken"),
    "a reminder counts the steps": (lambda items: [*items, user(f"Step {len(items)}")], "finished"),
    "the context is new each time": (lambda items: [*items, user("State: " + "abcdefg"[len(items) % 7])], "finished"),
    "a reminder comes, the question goes": (with_reminder_in_place_of_question, "unclear"),
    "the first request adds to it": (lambda items: items if items[1:] else [user("Go. Be brief.")], "finished"),
}


@pytest.mark.parametrize(("edit", "outcome"), USER_MESSAGES.values(), ids=USER_MESSAGES)
def test_another_user_message_does_not_hide_a_lost_question(edit, outcome):
    assert conformance(Agent(edit=edit), CALLS, cases=["one"]).cases[0].outcome == outcome


def test_an_agent_may_put_an_assistant_message_after_each_question():
    def with_context(history):
        return [each for item in history for each in ([item, CONTEXT] if item.get("role") == "user" else [item])]

    agent = Agent(turns=2, edit=with_context)
    assert conformance(agent, CALLS, cases=["one", "late"]).ok and len(agent.ran) == 4


def test_a_task_needs_no_user_message_although_an_earlier_request_had_one():
    def agent(url):
        httpx2.post(f"{url}/responses", json={"model": "small", "input": "Is this safe?"}, trust_env=False)
        Agent(edit=lambda items: [{"role": "developer", "content": "Go."}, *items[1:]])(url)

    assert conformance(agent, CALLS, cases=["one"]).ok


def test_source_code_is_no_broken_data():
    assert conformance(Agent(output='print("hello")'), CALLS, cases=["one"]).ok


@pytest.mark.parametrize(
    ("question", "kept", "outcome"),
    [
        ("hi", [{"role": "system", "content": "Answer this user."}], "broken"),
        ("4711", [], "broken"),
        ("4711", [user("Context: A")], "unclear"),
        ("How cold is Oslo?", [user("Oslo")], "unclear"),
        ("Be brief. How cold is Oslo?", [{"role": "system", "content": "Be brief."}], "broken"),
        ("Check order 1", [user("Check order 2")], "unclear"),
    ],
)
def test_a_lost_question_is_not_found_inside_another_text(question, kept, outcome):
    agent = Agent(task=question, edit=lambda items: [*kept, *(items[1:] or items)])
    assert conformance(agent, CALLS, cases=["one"]).cases[0].outcome == outcome


def test_a_message_with_only_an_image_must_be_kept_too():
    image = [{"type": "input_image", "image_url": "data:image/png;base64,AA=="}]
    agent = Agent(task=image, edit=lambda items: items[1:] or items)
    assert conformance(agent, CALLS, cases=["one"]).cases[0].outcome == "broken"


class ReportsStatus(Agent):
    """Tells another model about each ended program, and then goes on with its own request."""

    def ask(self, url, history):
        if history[-1].get("type") == "program_output":
            httpx2.post(f"{url}/responses", json={"model": "small", "input": str(history[-1])}, trust_env=False)
        return super().ask(url, history)


def test_a_side_request_is_harmless_if_the_agent_also_asks_for_its_answer():
    assert conformance(ReportsStatus(), CALLS, cases=["one", "late"]).ok
