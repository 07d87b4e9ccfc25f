"""A request may reach the API twice, as after a timeout. The client keeps one of the two responses."""

import pytest
from support import CALLER, PO, USER, P, answer, call, message

from ptc_lab import check, run, standin, to_tools

PAUSE = [P, call(caller=CALLER)]
RESUME = [USER, *PAUSE, answer(caller=CALLER)]


def exchange(items, output):
    request = {"model": "m", "input": items, "store": False}
    return {"request": request, "response": {"status": "completed", "output": output}}


def check_next_turn(endings, kept):
    exchanges = [exchange([USER], PAUSE), *(exchange(RESUME, ending) for ending in endings)]
    next_turn = [*RESUME, *kept, {"role": "user", "content": "Thanks."}]
    return check([*exchanges, exchange(next_turn, [message("Welcome.", id="msg_last")])])


@pytest.mark.parametrize("kept", range(3))
@pytest.mark.parametrize("same_id", [True, False])
def test_the_client_may_keep_any_of_the_endings(kept, same_id):
    endings = []
    for number in range(3):
        endings.append([PO if same_id else PO | {"id": f"po_{number}"}, message(id=f"msg_{number}")])
    findings = check_next_turn(endings, endings[kept])
    assert (findings.outcome, list(findings)) == ("finished", [])


@pytest.mark.parametrize("kept", range(2))
def test_a_late_message_shows_which_ending_the_client_kept(kept):
    messages = [message(id=f"msg_{number}") for number in range(2)]
    exchanges = [exchange([USER], PAUSE)]
    for late_message in messages:
        exchanges += [exchange(RESUME, [dict(PO)]), exchange([*RESUME, PO], [late_message])]
    next_turn = [*RESUME, PO, messages[kept], {"role": "user", "content": "Thanks."}]
    findings = check([*exchanges, exchange(next_turn, [message("Welcome.", id="msg_last")])])
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_a_client_that_drops_the_program_output_of_the_ending_that_it_kept_is_still_found():
    endings = [[PO, message(id=f"msg_{number}")] for number in range(2)]
    assert "lacks the program_output" in check_next_turn(endings, endings[0][1:])[0].message


@pytest.mark.parametrize("starts_with_direct_call", [False, True])
def test_the_turn_after_one_whose_first_reply_was_lost_is_no_restart(starts_with_direct_call):
    def pause(name):
        caller = {"type": "program", "caller_id": f"call_{name}"}
        return [P | {"id": f"cm_{name}", "call_id": f"call_{name}"}, call(f"of_{name}", caller=caller)]

    history, exchanges = [], []
    for name in "abc":
        history = [*history, {"role": "user", "content": f"Order {name}."}]
        if name == "b":
            exchanges.append(exchange(history, pause("lost")))
        if name == "c" and starts_with_direct_call:
            exchanges.append(exchange(history, [call("direct")]))
            history = [*history, call("direct"), answer("direct")]
        program, program_call = pause(name)
        exchanges.append(exchange(history, [program, program_call]))
        history = [*history, program, program_call, answer(f"of_{name}", caller=program_call["caller"])]
        ending = [PO | {"id": f"po_{name}", "call_id": program["call_id"]}, message(id=f"msg_{name}")]
        exchanges.append(exchange(history, ending))
        history = [*history, *ending]
    findings = check(exchanges)
    assert (findings.outcome, findings.errors) == ("unfinished", [])


def test_a_run_whose_last_stream_is_cut_off_has_not_finished():
    cut_off = {"request": exchange([*RESUME, PO], [])["request"], "response": None, "damage": "cut off"}
    assert check([exchange([USER], PAUSE), exchange(RESUME, [PO]), cut_off]).outcome == "unfinished"


@pytest.mark.parametrize("has_first_turn", [True, False])
def test_a_run_may_continue_a_stored_response_and_replay_what_came_after_it(has_first_turn):
    client = standin.client("order")
    options = {"model": standin.MODEL, "input": "Order.", "tools": standin.Warehouse().tools()}
    first_turn = run(client, **options, store=True).transcript
    second_turn = run(client, **options, previous_response_id=first_turn[-1]["response"]["id"]).transcript
    findings = check([*first_turn, *second_turn] if has_first_turn else second_turn)
    assert (findings.outcome, list(findings)) == ("finished", [])


@pytest.mark.parametrize("last_output", [[], [message("Let me see.", phase="commentary")]])
def test_a_run_has_not_finished_if_asking_again_brings_no_final_message(last_output):
    findings = check([exchange([USER], PAUSE), exchange(RESUME, [PO]), exchange([*RESUME, PO], last_output)])
    assert findings.outcome == "unfinished" and "has no final message" in findings[0].message


@pytest.mark.parametrize("history", [[], [*RESUME, PO, message()]], ids=["new run", "next turn"])
def test_a_good_run_does_not_hide_that_the_last_response_is_damaged(history):
    request = exchange([*history, {"role": "user", "content": "Again."}], [])["request"]
    cut_off = {"request": request, "response": None, "damage": "cut off"}
    assert check([exchange([USER], PAUSE), exchange(RESUME, [PO, message()]), cut_off]).outcome == "unfinished"


def test_a_later_run_does_not_hide_that_a_final_message_was_cut_off():
    cut_off = {"request": exchange([*RESUME, PO], [])["request"], "response": None, "damage": "cut off"}
    later_run = run(standin.client("order"), model="m", input="Order.", tools=standin.Warehouse().tools()).transcript
    assert check([exchange([USER], PAUSE), exchange(RESUME, [PO]), cut_off, *later_run]).outcome == "unfinished"


@pytest.mark.parametrize("difference", [{"input": "End my plan."}, {"user": "bob"}])
def test_two_users_whose_programs_wait_at_the_same_call_are_no_restart(difference):
    client = standin.client("order")
    ann = {"model": "m", "input": "Cancel.", "user": "ann", "tools": to_tools(standin.Warehouse().tools())}
    requests = [ann, ann | difference]
    findings = check([{"request": each, "response": client.responses.create(**each).to_dict()} for each in requests])
    assert (findings.outcome, findings.errors) == ("unfinished", [])


def test_a_branch_that_ends_the_program_does_not_hide_one_on_which_it_waits():
    approved = [USER, *PAUSE, answer(caller=CALLER) | {"output": "approved"}]
    exchanges = [exchange([USER], PAUSE), exchange(RESUME, [PO, message()])]
    assert check([*exchanges, exchange(approved, [call("pay", caller=CALLER)])]).outcome == "unfinished"


def test_an_identical_ending_that_is_recorded_after_the_final_message_is_no_stop():
    exchanges = [exchange([USER], PAUSE), exchange(RESUME, [PO]), exchange([*RESUME, PO], [message()])]
    findings = check([*exchanges, exchange(RESUME, [dict(PO)])])
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_the_client_may_keep_the_first_of_two_equal_endings_although_a_fork_has_a_third():
    endings = [[dict(PO), message(id="msg_0")], [dict(PO), message(id="msg_1")], [PO | {"id": "po_2"}, message()]]
    findings = check_next_turn(endings, endings[0])
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_a_chat_that_only_opens_like_an_abandoned_one_is_no_restart():
    other_caller = {"type": "program", "caller_id": "call_other"}
    pause = [P | {"id": "cm_other", "call_id": "call_other"}, call("other", caller=other_caller)]
    abandoned = exchange([{"role": "user", "content": "Hello."}, USER], pause)
    findings = check([abandoned, exchange([USER], PAUSE), exchange(RESUME, [PO, message()])])
    assert (findings.outcome, findings.errors) == ("unfinished", [])
