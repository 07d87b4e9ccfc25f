"""A new program must not repeat the calls of one that the agent gave up on, until that is clearly wanted."""

import httpx2
import openai
import pytest
from support import PO, USER, P, answer, call, kinds, message, sse
from support.repair import TOOLS, WAITING, Upstream, ask

CALLER = {"type": "program", "caller_id": "call_q"}
NEW_PROGRAM = P | {"id": "cm_2", "call_id": "call_q"}
REPEAT = [NEW_PROGRAM, call(2, caller=CALLER)]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


ABANDONED = [USER, call(), answer(), assistant("I stopped at my iteration limit."), user("Continue.")]


def client_after_first_pause(*replies):
    client = Upstream(replies=[WAITING, *replies]).client(["f"])
    ask(client, [USER], TOOLS)
    return client


def refusal_of(client, history):
    with pytest.raises(openai.BadRequestError, match="repeats a call of an unfinished one") as raised:
        ask(client, history, TOOLS)
    return raised.value.message


@pytest.mark.parametrize(
    "reaction",
    [
        lambda error: [],
        lambda error: [user("Try again.")],
        lambda error: [user(f"Error: {error}")],
        lambda error: [assistant(f"Error: {error}"), user("Continue.")],
        lambda error: [assistant("run it again"), user("Continue.")],
    ],
)
def test_no_automatic_reaction_to_the_refusal_allows_the_repeat(reaction):
    client, history = client_after_first_pause(*[REPEAT] * 3), list(ABANDONED)
    for _attempt in range(3):
        history += reaction(refusal_of(client, history))


@pytest.mark.parametrize("text", ["run it again", "Run it again.", '"run it again"\n'])
def test_the_user_can_allow_the_repeat_with_the_words_that_the_refusal_gives(text):
    client = client_after_first_pause(REPEAT, REPEAT)
    assert '"run it again"' in refusal_of(client, ABANDONED)
    assert kinds(ask(client, [*ABANDONED, user(text)], TOOLS)) == ["function_call"]


@pytest.mark.parametrize("kept", [message("Stopped."), assistant("Stopped."), {"id": message()["id"]}])
def test_after_the_model_has_answered_a_later_turn_the_same_call_is_a_new_task(kept):
    client = client_after_first_pause([message("Stopped.")], REPEAT)
    ask(client, ABANDONED, TOOLS)
    assert kinds(ask(client, [*ABANDONED, kept, USER], TOOLS)) == ["function_call"]


def test_an_answer_in_another_branch_allows_nothing():
    client = client_after_first_pause([message("Stopped.")], REPEAT)
    ask(client, ABANDONED, TOOLS)
    refusal_of(client, [*ABANDONED, assistant("Error."), user("Try again.")])


def test_other_calls_pass_and_a_repeat_at_a_later_pause_does_not():
    other_call = call(2, arguments='{"other":1}')
    client = client_after_first_pause([NEW_PROGRAM, other_call | {"caller": CALLER}], [call(3, caller=CALLER)])
    assert kinds(ask(client, ABANDONED, TOOLS)) == ["function_call"]
    refusal_of(client, [*ABANDONED, other_call, answer(2)])


def test_the_refusal_names_each_tool_that_would_run_again():
    client = Upstream(replies=[[*WAITING, call(5, name="refund", caller=WAITING[-1]["caller"])], REPEAT]).client(["f"])
    shown = ask(client, [USER], TOOLS)
    assert "has called: f, refund." in refusal_of(client, [USER, *shown, answer(), answer(5), *ABANDONED[3:]])


def test_outputs_for_an_abandoned_program_that_the_endpoint_holds_get_their_caller():
    upstream = Upstream(replies=[WAITING, [message()]])
    client = upstream.client(["f"])
    ask(client, [USER], TOOLS, store=True)
    ask(client, ABANDONED[2:], TOOLS, previous_response_id="resp_1")
    assert upstream.last["input"][0] == answer(caller=WAITING[-1]["caller"])


def test_the_calls_of_earlier_pauses_count_when_the_endpoint_holds_them():
    lookup = call(5, arguments='{"look":1}', caller=WAITING[-1]["caller"])
    client = Upstream(replies=[WAITING, [lookup], REPEAT]).client(["f"])
    ask(client, [USER], TOOLS, store=True)
    ask(client, [answer()], TOOLS, store=True, previous_response_id="resp_1")
    with pytest.raises(openai.BadRequestError, match="repeats a call"):
        ask(client, [assistant("I hit my limit."), answer(5), user("Continue.")], TOOLS, previous_response_id="resp_2")


def test_a_program_is_abandoned_too_if_the_agents_message_comes_before_the_output():
    history = [USER, call(), assistant("Approve?"), answer(), user("Continue.")]
    refusal_of(client_after_first_pause(REPEAT), history)


@pytest.mark.parametrize("resumed", [[call(2, caller=WAITING[-1]["caller"])], [PO, *REPEAT]])
def test_a_program_that_is_resumed_after_a_user_message_is_not_abandoned(resumed):
    history = [USER, call(), answer(), user("And once more.")]
    assert kinds(ask(client_after_first_pause(resumed), history, TOOLS)) == ["function_call"]


@pytest.mark.parametrize(
    ("saved", "is_refused"),
    [("Sorry, that timed out.", True), ("Bot: Paid 5 cents.", False), ("Paid 5", False), ("cents=5 paid=True", False)],
)
@pytest.mark.parametrize("role", ["user", "developer"])
def test_a_program_whose_ending_was_lost_is_abandoned_and_one_whose_message_was_edited_is_not(saved, is_refused, role):
    client = client_after_first_pause([PO, message("Paid 5 cents.")], REPEAT)
    ask(client, ABANDONED[:3], TOOLS)
    history = [*ABANDONED[:3], assistant(saved), {"role": role, "content": "Continue."}]
    if is_refused:
        refusal_of(client, history)
    else:
        assert kinds(ask(client, history, TOOLS)) == ["function_call"]


@pytest.mark.parametrize("text", ["", " \n"])
def test_an_empty_final_message_ends_its_program_for_an_agent_that_drops_ids(text):
    ending = [PO, message(text, phase="final_answer")]
    upstream = Upstream(replies=[WAITING, ending, REPEAT])
    client = upstream.client(["f"])
    for history in ([USER], ABANDONED[:3], [*ABANDONED[:3], assistant(text), user("And the next bill.")]):
        ask(client, history, TOOLS)
    assert upstream.last["input"][-3:-1] == ending


def test_a_program_with_an_empty_final_message_stays_finished_when_its_result_is_masked():
    upstream = Upstream(replies=[WAITING, [PO, message("", phase="final_answer")], REPEAT])
    client = upstream.client(["f"])
    masked = [USER, call(), answer(output="[old]"), assistant(""), user("And the next bill.")]
    for history in ([USER], ABANDONED[:3], masked):
        ask(client, history, TOOLS)
    assert upstream.last["input"] == masked


def test_an_apology_whose_words_all_occur_in_the_lost_answer_does_not_pass_for_it():
    lost = "I paid the invoice as your first request said. Sorry that it could take so long: the list was not complete."
    client = client_after_first_pause([PO, message(lost)], REPEAT)
    ask(client, ABANDONED[:3], TOOLS)
    refusal_of(client, [*ABANDONED[:3], assistant("Sorry, I could not complete your request."), user("Try again.")])


def test_the_calls_of_an_earlier_program_in_the_abandoned_turn_count_too():
    direct, lookup = call(7, name="note"), call(8, arguments='{"look":1}')
    second_program = [P | {"id": "cm_r", "call_id": "call_r"}, lookup | {"caller": CALLER | {"caller_id": "call_r"}}]
    client = client_after_first_pause([PO, direct], second_program, REPEAT)
    history = ABANDONED[:3]
    for more in ([direct, answer(7)], [lookup, answer(8), *ABANDONED[3:]]):
        ask(client, history, TOOLS)
        history = history + more
    refusal_of(client, history)


def test_a_finished_program_is_not_abandoned_when_the_agent_removes_its_last_call():
    lookup = call(5, arguments='{"look":1}')
    client = client_after_first_pause([lookup | {"caller": WAITING[-1]["caller"]}], [PO, message("Paid.")], REPEAT)
    ask(client, ABANDONED[:3], TOOLS)
    ask(client, [*ABANDONED[:3], lookup, answer(5)], TOOLS)
    assert kinds(ask(client, [*ABANDONED[:3], message("Paid."), USER], TOOLS)) == ["function_call"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_model_that_starts_over_with_a_direct_call_is_refused_before_that_call_runs(stream):
    direct = call(7, name="note")
    events = [
        {"type": "response.output_item.done", "output_index": 0, "item": direct},
        {"type": "response.completed", "response": {"id": "resp_2", "output": [direct]}},
    ]
    reply = (
        httpx2.Response(200, text=sse(events), headers={"content-type": "text/event-stream"}) if stream else [direct]
    )
    body = {"model": "m", "input": [USER, assistant("One moment."), call(), answer()], "tools": TOOLS, "stream": stream}
    try:
        shown = client_after_first_pause(reply).post("/responses", body=body, cast_to=httpx2.Response).text
    except openai.BadRequestError as error:
        shown = error.message
    assert "the model started over" in shown and direct["call_id"] not in shown
