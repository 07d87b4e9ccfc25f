import copy
import json

import pytest
from support import CALLER, PO, USER, P, R, answer, call, completion, message

from ptc_lab import ParseError, check, read
from ptc_lab.teach.experiments import drop_program, trial
from ptc_lab.wire.sdk import without

C, O = call(caller=CALLER, status="in_progress"), answer(caller=CALLER)  # noqa: E741
M, THANKS = message(phase="final_answer"), {"role": "user", "content": "Thanks."}
BYE = message("Bye.", id="msg_2")
TOOLS = [{"type": "function", "name": "f", "output_schema": {}}]


def turn(items, output, **request):
    body = {"input": items, "tools": TOOLS, **request}
    return {"request": body, "response": {"id": f"resp_{len(items)}", "output": output}}


def failed(items, status, cause):
    return {**turn(items, []), "response": {"error": {"message": cause}}, "status": status}


START = turn([USER], [R, P, C])
RESUME = turn([USER, R, P, C, O], [PO, M])
R2, P2 = R | {"id": "rs_2"}, P | {"id": "cm_2", "call_id": "call_q"}


def rules(transcript):
    return [(each.rule.id, each.request) for each in check(transcript)]


def test_every_capture_gets_the_diagnosis_that_the_shared_readme_lists(shared):
    clean = ("openai-3", "openai_stream", "openai-agents", "litellm-1", "tessaract_")
    paths = [path for path in (shared / "captures").iterdir() if path.suffix in (".jsonl", ".yaml")]
    assert len(paths) >= 22
    for path in paths:
        findings = check(path)
        if path.name.startswith(clean):
            assert findings == [], path.name
            continue
        (error,) = findings.errors
        assert (findings[0], error.request) == (error, 2), path.name
        if path.name.startswith(("openai_textbook", "tessaract-0")):
            assert error.rule.id == "caller-lost"
        elif path.name.startswith("openai_model-dump"):
            assert "status" in error.message and "async_" in error.consequences[0]
        else:
            assert error.message.startswith("request 2 lacks the program call_"), path.name
            assert "caller" in findings.lost[2]


@pytest.mark.parametrize("streamed", ["", "-streaming"])
def test_the_lingua_runs_as_loose_files(shared, streamed):
    def diagnose(folder):
        names = ("request", "response", "followup-request", f"followup-response{streamed}")
        return check(read(*(shared / "recordings/lingua" / folder / f"{name}.json" for name in names)))

    assert diagnose("ptc-ok") == []
    (finding,) = diagnose("ptc-program-dropped")
    assert (finding.rule.grade, finding.repeated_calls) == ("recorded", ['get_inventory({"sku":"sku_123"})'])


@pytest.mark.parametrize(
    ("transcript", "expected"),
    [
        ([START, turn([USER, R, call(), answer()], [M])], [("program-and-caller-dropped", 2)]),
        (
            [START, turn([USER, R, C, answer()], [P2, call(2, caller=CALLER | {"caller_id": "call_q"})])],
            [("program-dropped", 2)],
        ),
        ([START, RESUME, turn([USER, R, call(), answer(), M, THANKS], [BYE])], [("program-and-caller-dropped", 3)]),
        ([START, failed([USER, R, P, C, O], 422, "Input tag 'program' is unknown")], [("request-failed", 2)]),
        ([START, turn([USER, R, P, C, O | {"output": "Denied."}], [PO, M])], [("output-not-json", 2)]),
        (
            [START, RESUME, turn([USER, R, without(P, "id"), C, O, without(PO, "id"), M, THANKS], [BYE])],
            [("missing-field", 3)],
        ),
        ([START, turn([USER, R, P, C, O], [PO])], [("stopped-early", 2)]),
        ([START], [("stopped-early", 1)]),
        (
            [turn([USER], [R, call(), R2, call(2)]), turn([USER, R, R2, call(), call(2), answer(), answer(2)], [M])],
            [("reordered", 2)],
        ),
        (
            [START, RESUME, turn([USER, R, P, C, O, PO, {"role": "assistant", "content": "Done."}, THANKS], [BYE])],
            [("detail-lost", 3)],
        ),
    ],
    ids="openhands lingua codex stdapi prose ids librechat praxis mecatl rosetta".split(),  # noqa: SIM905
)
def test_ten_faults_of_real_projects(transcript, expected):
    assert rules(transcript) == expected


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([turn([USER, P, C, O], [PO, M])], "reasoning-dropped"),
        ([turn([USER, R, P | {"code": ""}, C, O], [PO, M])], "program-changed"),
        ([turn([USER, R, P | {"fingerprint": "x"}, C, O], [PO, M])], "program-changed"),
        ([turn([USER, R, P, C | {"arguments": '{"a":1}'}, O], [PO, M])], "program-changed"),
        ([turn([USER, R, P, call(), answer()], [PO, M])], "caller-lost"),
        ([turn([USER, R, P, C], [M])], "call-without-output"),
        ([turn([answer()], [PO, M], previous_response_id="resp_1")], "caller-lost"),
        ([turn([O, answer(7)], [PO, M], previous_response_id="resp_1")], "output-without-call"),
        ([turn([THANKS], [M], previous_response_id="resp_1")], "call-without-output"),
        ([RESUME, turn([USER, R, P, C, O, M, THANKS], [BYE])], "program-changed"),
        ([failed([USER, R, P, C, O], 500, "Oops.")], "request-failed"),
        ([failed([USER, R, P, C], 400, "No tool output found for function call call_1.")], "call-without-output"),
    ],
)
def test_other_faults_are_one_finding_each(later, expected):
    assert [rule for rule, _ in rules([START, *later])] == [expected]


@pytest.mark.parametrize(
    "later",
    [
        [turn([USER, R, dict(reversed(P.items())), without(C, "status") | {"arguments": " { } "}, O], [PO, M])],
        [turn([O], [PO, M], previous_response_id="resp_1")],
        [turn([O], [PO, M], conversation="conv_1")],
        [turn([USER, *({"type": "item_reference", "id": each["id"]} for each in (R, P, C)), O], [PO, M])],
        [RESUME, turn([THANKS], [BYE])],
        [RESUME, turn([USER, M, THANKS], [BYE])],
        [failed([USER, R, P, C, O], 503, "Busy."), RESUME],
        [turn([USER, R, P, C, O], [call(9, caller=CALLER)]), RESUME],
        [turn([THANKS], [R2, call(5)]), RESUME, turn([THANKS, R2, call(5), answer(5)], [BYE])],
        [RESUME, START, RESUME],
    ],
    ids="respelled stored conversation references trimmed trimmed-to-answer retried resent interleaved twice".split(),  # noqa: SIM905
)
def test_harmless_differences_pass_in_silence(later):
    assert rules([START, *later]) == []


def test_either_finished_fingerprint_of_a_stream_passes_and_the_first_does_not():
    for stage, expected in (("added", ["program-changed"]), ("done", [])):
        transcript = copy.deepcopy(list(trial("order", stream=True).transcript))
        events = [each for each in transcript[0]["events"] if each["type"].endswith(f"item.{stage}")]
        transcript[1]["request"]["input"][2] = transcript[1]["request"]["input"][2] | {
            "fingerprint": events[1]["item"]["fingerprint"]
        }
        assert [each.rule.id for each in check(transcript)] == expected
        assert check([without(each, "events") for each in transcript]) == []


def test_a_lone_request_gets_the_rules_that_need_no_history():
    only = [
        {"type": "function", "name": "f", "allowed_callers": ["programmatic"]},
        {"type": "programmatic_tool_calling"},
    ]
    assert rules([{"request": {"input": [USER, R, P, C, O]}, "response": None}]) == []
    assert rules([{"request": {"input": [USER, R, C, O]}}]) == [("program-dropped", 1)]
    assert rules([{"request": {"input": [USER, call(), answer()], "tools": only}}]) == [
        ("program-and-caller-dropped", 1)
    ]


def test_a_restart_is_folded_under_its_cause():
    (finding,) = check(trial("order", drop_program).transcript)
    assert finding.consequences[0].startswith("response 2 starts over with a new program, and repeats place_order")


def test_chat_has_its_own_rules():
    first = completion("f", reasoning_details=[{"data": "sealed"}])
    reply, result = first["choices"][0]["message"], {"role": "tool", "tool_call_id": "c0", "content": "1"}

    def after(*messages):
        return rules(
            [
                {"request": {"messages": [USER]}, "response": first},
                {"request": {"messages": [USER, *messages]}, "response": completion()},
            ]
        )

    assert after(reply, result) == []
    assert after(reply, THANKS) == after(result) == [("chat-unpaired", 2)]
    assert after(without(reply, "reasoning_details"), result) == [("reasoning-details-lost", 2)]


@pytest.mark.parametrize(
    ("transcript", "cause"),
    [
        ([], "nothing to check"),
        ([{"request": {"input": "Hi."}, "response": {"output": [M]}}], "nothing to check"),
        ([START, turn([USER, 3], [])], r"exchange 2: request.input\[1\] should be an object"),
        ([turn([C | {"caller": "x"}], [])], r"request.input\[0\].caller should be an object"),
        ([turn([USER], [M | {"type": []}])], r"response.output\[0\].type should be a string"),
        ([turn([USER], "x")], "response.output should be a list"),
    ],
)
def test_what_cannot_be_checked_is_never_a_pass(transcript, cause):
    with pytest.raises(ParseError, match=cause):
        check(json.loads(json.dumps(transcript)))


def test_the_summary_tells_a_mended_run_from_the_faulty_one_before_it():
    faulty, mended = trial("order", drop_program).transcript, trial("dependent").transcript
    assert check([*faulty, *mended]).summary().endswith("from request 4 on, has no error.")
    assert check([*mended, *faulty]).summary() == "1 error and 0 warnings in 6 requests."


def test_a_run_with_no_program_is_not_called_a_test_of_ptc():
    assert check(trial("order", callers=None).transcript).summary().startswith("PTC was not tested")
