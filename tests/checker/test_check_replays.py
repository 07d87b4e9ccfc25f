"""The checker on two things that clients do to a history: replay a stream's other view, and insert a message."""

import pytest
from support import CALLER, PO, USER, P, R, answer, call, message

from ptc_lab import check, standin, to_tools

TOOLS = [{"type": "function", "name": "f", "allowed_callers": ["programmatic"]}, {"type": "programmatic_tool_calling"}]
COMPLETED = [R, P, call(caller=CALLER)]
DONE = [item | {"id": f"{item['id']}_done"} for item in COMPLETED]
OUTPUT = answer(caller=CALLER)
ENDING = (PO, message())
STATUS = {"role": "assistant", "content": "One moment."}


def run(replayed, *, events=True, output=COMPLETED, ending=ENDING):
    request = {"input": [USER], "tools": TOOLS, "store": False}
    first = {"request": request | {"stream": True}, "response": {"output": output}}
    if events:
        first["events"] = [
            {"type": "response.output_item.done", "output_index": index, "item": item}
            for index, item in enumerate(DONE)
        ]
    second = {"request": request | {"input": [USER, *replayed]}, "response": ending and {"output": list(ending)}}
    return check([first, second])


@pytest.mark.parametrize("events", [True, False])
@pytest.mark.parametrize("view", [DONE, COMPLETED, [DONE[0], COMPLETED[1], DONE[2]]])
def test_either_view_of_a_stream_may_be_replayed(view, events):
    findings = run([*view, OUTPUT], events=events)
    assert findings.ok and not findings


def test_an_id_from_neither_view_is_still_an_error():
    findings = run([DONE[0], P | {"id": "cm_other"}, DONE[2], OUTPUT])
    assert [each.rule.id for each in findings.errors] == ["program-changed"]


@pytest.mark.parametrize("events", [True, False])
def test_a_program_dropped_from_the_done_view_is_still_an_error(events):
    findings = run([DONE[0], DONE[2], OUTPUT], events=events)
    assert findings.errors[0].rule.id == "program-dropped"


def test_an_inserted_message_is_an_error_unless_the_program_went_on():
    (error,) = run([*COMPLETED, STATUS, OUTPUT], ending=None).errors
    assert (error.rule.id, error.rule.grade) == ("message-inserted", "assumed")
    assert run([*COMPLETED, STATUS, OUTPUT]).ok


def test_a_message_that_the_api_sent_beside_a_call_is_not_an_inserted_one():
    output = [R, P, message("One moment.", id="msg_0"), call(caller=CALLER)]
    assert not run([*output, OUTPUT], events=False, output=output, ending=None).errors


def test_the_stand_in_starts_over_and_the_checker_names_the_cause():
    exchanges = []
    client = standin.client("order", record=exchanges.append)
    options = {"model": "m", "tools": to_tools(standin.Warehouse().tools()), "store": False}
    output = client.responses.create(input=[USER], **options).to_dict()["output"]
    result = answer(call_id=output[-1]["call_id"], caller=output[-1]["caller"])
    client.responses.create(input=[USER, *output, STATUS, result], **options)
    findings = check(exchanges)
    assert findings.outcome == "restarted"
    assert [each.rule.id for each in findings.errors] == ["message-inserted"]


def test_the_replay_of_a_socket_request_that_added_no_item_excuses_its_miss():
    history = [USER, P, call(caller=CALLER), answer(caller=CALLER), PO]
    miss = {"error": {"code": "previous_response_not_found", "message": "Previous response with id 'r2' not found."}}
    socket = {"type": "response.create", "store": False}
    run = [
        {"request": socket | {"input": history[:1]}, "response": {"id": "r1", "output": history[1:3]}},
        {"request": socket | {"input": history[:4]}, "response": {"id": "r2", "output": [PO]}},
        {"request": socket | {"input": [], "previous_response_id": "r2"}, "response": miss, "status": 400},
        {"request": socket | {"input": history}, "response": {"id": "r3", "output": [message()]}},
    ]
    assert check(run).ok
