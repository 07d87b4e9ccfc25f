"""`check` on real recordings and on constructed runs: its findings, and when it calls a run ok."""

import copy
import functools
import gc
import json
import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markupsafe import Markup
from support import CALLER, PO, USER, P, R, answer, call, completion, message

from ptc_lab import ParseError, check, read
from ptc_lab.report import html_reports
from ptc_lab.teach.experiments import drop_program, trial
from ptc_lab.wire.sdk_objects import without

C, O = call(caller=CALLER, status="in_progress"), answer(caller=CALLER)  # noqa: E741
M, THANKS = message(phase="final_answer"), {"role": "user", "content": "Thanks."}
BYE = message("Bye.", id="msg_2")
TOOLS = [{"type": "function", "name": "f", "output_schema": {}, "allowed_callers": ["direct", "programmatic"]}]
TOOLS.append({"type": "programmatic_tool_calling"})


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
            assert (findings, findings.ok) == ([], True), path.name
        elif path.name.startswith("openai_model-dump"):
            (warning,) = findings
            assert findings.ok and "status" in warning.message and "async_" in warning.consequences[0]
        else:
            (error,) = findings.errors
            assert (findings[0], error.request, error.file) == (error, 2, str(path))
            assert "lacks caller" in findings.marks[2] and "caller" in error.repair
            if path.name.startswith(("openai_textbook", "tessaract-0")):
                assert error.rule.id == "caller-lost"
            else:
                assert error.message.startswith("request 2 lacks the program call_"), path.name


@pytest.mark.parametrize(
    ("name", "outcome", "expected", "says"),
    [
        ("call-ids-rewritten.jsonl", "restarted", ["program-and-caller-dropped"], "repeats place_order"),
        ("results-as-user-text.jsonl", "restarted", ["program-and-caller-dropped"], "repeats place_order"),
        ("tools-omitted-on-resume.jsonl", "broken", ["tools-omitted", "program-incomplete"], "get_stock, place_order"),
        ("hosted-call-without-program.jsonl", "broken", ["program-dropped"], "code_interpreter_call"),
        ("call-sent-twice.jsonl", "broken", ["duplicate-item"], "call_1"),
        ("reasoning-dropped-before-call.jsonl", "broken", ["reasoning-dropped"], "rs_1"),
        ("unstored-reasoning-by-id.jsonl", "broken", ["item-not-stored"], "encrypted_content"),
        ("fallback-after-429.jsonl", "finished", [], "No problem"),
        ("responses-then-chat.jsonl", "no-program", [], "no program ran"),
        ("done-without-finish-reason.yaml", "no-program", [], "no program ran"),
        ("empty-message-before-call.jsonl", "no-program", [], "no program ran"),
        ("request-body-is-a-mapping.yaml", "no-program", [], "no program ran"),
    ],
)
def test_every_shared_case_gets_its_result(shared, name, outcome, expected, says):
    findings = check(shared / "cases" / name)
    assert (findings.outcome, [each.rule.id for each in findings]) == (outcome, expected)
    assert says in json.dumps(findings.to_dict())


def test_no_recording_that_the_api_accepted_has_an_error(shared):
    folder = shared / "recordings"
    paths = [
        path
        for each in ("fantasy", "openai-dotnet", "pydantic-ai", "rig", "ruby-llm")
        for path in (folder / each).rglob("*")
    ]
    paths = [path for path in paths if path.suffix in (".yaml", ".yml", ".json")]
    assert len(paths) >= 9
    assert [path.name for path in paths if not check(path, no_program=True).ok] == []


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
def test_ten_bugs_of_real_projects(transcript, expected):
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
def test_other_mistakes_are_one_finding_each(later, expected):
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
    assert rules([{"request": {"input": [USER, R, P, C, O], "tools": only}, "response": None}]) == []
    assert rules([{"request": {"input": [USER, R, P, C, O]}}]) == [("tools-omitted", 1)]
    assert rules([{"request": {"input": [USER, R, C, O], "tools": only}}]) == [("program-dropped", 1)]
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
    assert after(reply, THANKS) == after(result)[:1] == [("chat-unpaired", 2)]
    assert after(without(reply, "reasoning_details"), result) == [("reasoning-details-lost", 2)]


@pytest.mark.parametrize(
    ("transcript", "cause"),
    [
        ([], "nothing to check"),
        ([{"request": {"model": "m"}}], "no `input`"),
        ([3], "exchange 1: .*dictionary"),
        ([START, turn([USER, 3], [])], r"exchange 2: request.input\[1\]: .*dictionary"),
        ([turn([C | {"caller": "x"}], [])], r"request.input\[0\].caller: .*dictionary"),
        ([turn([USER], [M | {"type": []}])], r"response.output\[0\].type: .*string"),
        ([turn([USER], "x")], "response.output: .*list"),
    ],
)
def test_what_cannot_be_checked_is_never_a_pass(transcript, cause):
    with pytest.raises(ParseError, match=cause):
        check(json.loads(json.dumps(transcript)))


def test_the_summary_tells_a_fixed_run_from_the_broken_one_before_it():
    broken, fixed = trial("order", drop_program).transcript, trial("dependent").transcript
    assert check([*broken, *fixed]).summary().endswith("from request 4 on, has no error.")
    assert check([*fixed, *broken]).summary() == "1 error and 0 warnings in 6 requests."


C2 = call(2, caller=CALLER | {"caller_id": "call_q"})
PO2 = PO | {"id": "cmo_2", "call_id": "call_q"}
O2 = answer(2, caller=C2["caller"])
FAILED = PO | {"status": "incomplete", "result": "TypeError"}
AGAIN = {"role": "user", "content": "Go. The tool said 1."}


@pytest.mark.parametrize(
    ("transcript", "outcome", "says"),
    [
        ([START, RESUME], "finished", "No problem in 2 requests."),
        ([turn([USER], [M])], "no-program", "no program ran"),
        ([START], "unfinished", "stops before"),
        ([START, {"request": RESUME["request"], "response": None}], "unfinished", "stops before"),
        ([{"request": {"input": "Hi."}}], "unfinished", "stops before"),
        ([START, turn([USER, R, P, C, O], [PO])], "unfinished", "stops before"),
        ([START, RESUME, turn([THANKS], [R2, P2, C2])], "unfinished", "stops before"),
        ([turn([USER], [R2, P2, C2]), START, RESUME], "unfinished", "stops before"),
        ([START, turn([USER, R, P, C, O], [FAILED, M])], "incomplete", "no later program"),
        (
            [START, turn([USER, R, P, C, O], [FAILED, M]), turn([THANKS], [R2, P2, PO2, BYE])],
            "incomplete",
            "no later program",
        ),
        (
            [
                START,
                turn([USER, R, P, C, O], [FAILED, R2, P2, C2]),
                turn([USER, R, P, C, O, FAILED, R2, P2, C2, O2], [PO2, M]),
            ],
            "finished",
            "No problem",
        ),
        ([START, failed([USER, R, P, C, O], 500, "Oops.")], "refused", "1 error"),
    ],
)
def test_only_a_run_whose_programs_all_finished_is_ok(transcript, outcome, says):
    findings = check(transcript)
    assert (findings.outcome, findings.ok) == (outcome, outcome == "finished")
    assert says in findings.summary()
    assert check(transcript, no_program=True).ok == (outcome in ("finished", "no-program"))


@pytest.mark.parametrize(
    "mangled",
    [
        [USER],
        [AGAIN],
        [USER, {"role": "assistant", "content": "I called f."}, {"role": "user", "content": "It said 1."}],
        [
            USER,
            {"type": "function_call", "call_id": "mine", "name": "f", "arguments": "{}"},
            answer() | {"call_id": "mine"},
        ],
    ],
    ids=["forgotten", "one prompt", "narrated", "own ids"],
)
@pytest.mark.parametrize("before", [[], trial("dependent").transcript], ids=["alone", "after a good run"])
def test_a_new_program_while_the_last_waits_is_a_lost_program(mangled, before):
    findings = check([*before, START, turn(mangled, [R2, P2, C2])])
    (error,) = findings.errors
    assert (findings.outcome, error.request, error.repeated_calls) == ("restarted", len(before) + 2, ["f({})"])
    assert error.message.startswith(f"request {len(before) + 2} lacks the program call_p")


def test_a_summary_in_other_words_cannot_be_told_from_another_user_but_does_not_pass():
    summary = {"role": "user", "content": "Summary: f was wanted."}
    assert check([START, turn([summary], [R2, P2, C2])]).outcome == "unfinished"


def test_a_program_can_be_lost_in_a_later_user_turn_or_in_mid_run():
    earlier = [THANKS, BYE]
    transcript = [turn([THANKS], [BYE]), turn([*earlier, USER], [R, P, C]), turn([*earlier, USER, AGAIN], [R2, P2, C2])]
    assert rules(transcript) == [("program-and-caller-dropped", 3)]
    transcript = [START, turn([USER, R, P, C, O], [call(3, caller=CALLER)]), turn([USER, AGAIN], [R2, P2, C2])]
    assert rules(transcript) == [("program-and-caller-dropped", 3)]


def test_a_restart_after_a_whole_request_points_at_what_lies_between():
    (finding,) = check([START, turn([USER, R, P, C, O], [P2, C2])])
    assert (finding.rule.id, finding.severity) == ("started-over", "error") and "gateway" in finding.repair


def test_runs_of_one_task_at_once_are_not_mistaken_for_a_restart():
    transcript = [START, turn([USER], [R2, P2, C2]), RESUME, turn([USER, R2, P2, C2, O2], [PO2, BYE])]
    assert check(transcript).ok and not check(transcript)


DIRECT = turn([USER], [R, call()])


@pytest.mark.parametrize(
    ("first", "items", "rule", "when_accepted"),
    [
        (DIRECT, [USER, call(), answer()], "reasoning-dropped", "warning"),
        (DIRECT, [USER, R, call(), call(), answer()], "duplicate-item", "warning"),
        (DIRECT, [USER, R, call()], "call-without-output", "warning"),
        (DIRECT, [USER, call(), R, call(2), answer(), answer(2)], "reordered", "warning"),
        (DIRECT, [USER, R | {"status": None}, call(), answer()], "unknown-field", "warning"),
        (START, [USER, R, P, C, O | {"output": "Denied."}], "output-not-json", "warning"),
        (START, [USER, R, P, C, O | {"output": f'"{"x" * 10_485_760}"'}], "too-long", "warning"),
        (START, [USER, R, P, C], "call-without-output", "error"),
        (START, [USER, R, without(P, "fingerprint"), C, O], "missing-field", "error"),
        (START, [USER, R, P | {"id": "prog_1"}, C, O], "program-id", "error"),
        (START, [USER, R, P, C, answer()], "caller-lost", "error"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_predicted_refusal_is_a_warning_if_accepted_and_a_broken_contract_is_not(first, items, rule, when_accepted):
    def severity(exchange):
        return [(each.rule.id, each.severity) for each in check([first, exchange])]

    assert severity(turn(items, [PO, M])) == [(rule, when_accepted)]
    assert severity(without(turn(items, []), "response"))[0] == (rule, "error")


COMPACTION = {"type": "compaction", "id": "cmp_1", "encrypted_content": "all so far"}
QUEUED = {**START, "response": {"id": "resp_b", "status": "queued", "output": []}}
FETCHED = {"request": None, "response": {"id": "resp_b", "status": "completed", "output": [R, P, C]}}


@pytest.mark.parametrize(
    "transcript",
    [
        [START, turn([USER, R, P, C, O], [PO, COMPACTION, M]), turn([COMPACTION, M, THANKS], [BYE])],
        [START, RESUME, turn([USER, COMPACTION, PO, M, THANKS], [BYE])],
        [QUEUED, RESUME],
        [QUEUED, FETCHED, FETCHED, RESUME],
        [QUEUED, turn([O], [PO, M], previous_response_id="resp_b")],
        [{**START, "response": None, "status": 307}, START, RESUME],
        [START, turn([USER, without(R, "id"), P, C, O], [PO, M])],
        [turn([USER, without(R, "id"), THANKS], [R2, P, PO, M])],
        [START, failed([USER, R, P, C, O], 429, "Slow."), turn([USER, R, P, C, O], [PO, M], model="other")],
    ],
    ids="compacted compacted-elsewhere background fetched stored-background redirect no-id stranded-no-id 429".split(),  # noqa: SIM905
)
def test_what_the_api_allows_is_no_finding(transcript):
    findings = check(transcript)
    assert (findings, findings.ok) == ([], True)


def test_compaction_and_background_runs_excuse_no_real_loss():
    compacted = [turn([USER], [COMPACTION, R, P, C]), turn([COMPACTION, R, C, O], [PO, M])]
    assert rules(compacted) == [("program-dropped", 2)]
    assert rules([QUEUED, FETCHED, turn([USER, R, call(), answer()], [M])]) == [("program-and-caller-dropped", 3)]


CITED = message(content=[{"type": "output_text", "text": "Done.", "annotations": [{"url": "x"}]}])


@pytest.mark.parametrize(
    ("sent", "back", "lost"),
    [
        (CITED, message(), "annotations"),
        (CITED, CITED | {"content": "Done."}, "annotations"),
        (message(new=0), message(), "new"),
        (message(new=False), message(), "new"),
        ({"type": "web_search_call", "id": "w", "status": "failed"}, {"type": "web_search_call", "id": "w"}, "status"),
        (R | {"summary": [{"text": "a"}]}, R, "summary"),
    ],
)
def test_any_field_that_fails_to_come_back_is_a_warning(sent, back, lost):
    (finding,) = check([turn([USER], [sent, BYE]), turn([USER, back, BYE, THANKS], [message("So.", id="m3")])])
    assert finding.severity == "warning" and f"the {lost} field of" in finding.message


@pytest.mark.parametrize(
    ("edit", "lost"),
    [
        (lambda each: without(each, "extra_content"), "lacks the extra_content"),
        (lambda each: each | {"function": {"name": "f", "arguments": '{"a":1}'}}, "changes the arguments"),
        (lambda each: each | {"function": {"name": "g", "arguments": "{}"}}, "changes the name"),
    ],
)
def test_so_is_any_field_of_a_chat_call(edit, lost):
    first = completion("f")
    (reply,) = [each["message"] for each in first["choices"]]
    reply["tool_calls"][0]["extra_content"] = {"signature": "s"}
    messages = [USER, reply | {"tool_calls": [edit(reply["tool_calls"][0])]}, {"role": "tool", "tool_call_id": "c0"}]
    (finding,) = check(
        [
            {"request": {"messages": [USER]}, "response": first},
            {"request": {"messages": messages}, "response": completion()},
        ]
    )
    assert finding.severity == "warning" and lost in finding.message


def test_a_chat_endpoint_may_use_one_call_id_again():
    messages, transcript = [USER], []
    for names in ("f", "g", "f", ""):
        transcript.append({"request": {"messages": list(messages)}, "response": completion(names)})
        messages += [completion(names)["choices"][0]["message"], {"role": "tool", "tool_call_id": "c0", "content": "1"}]
    assert check(transcript) == []


def test_a_damaged_exchange_costs_a_warning_and_no_false_error():
    later = call(2, caller=CALLER)
    cut = {"request": RESUME["request"], "response": None, "damage": "the stream was cut off"}
    findings = check([START, cut, turn([USER, R, P, C, O, later, answer(2, caller=CALLER)], [PO, M])])
    assert [(each.rule.id, each.severity) for each in findings] == [("record-damaged", "warning")]
    assert check([START, cut]).outcome == "unfinished"


def test_a_bug_of_ours_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setattr("ptc_lab.checker.analysis.find_violations", lambda replay: {}["oops"])
    with pytest.raises(KeyError):
        check([START])


def _paths(value, path=()):
    yield path
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        if key not in ("parameters", "output_schema", "usage"):
            yield from _paths(child, (*path, key))


SAMPLES = [
    [without(each, "events") for each in run.transcript]
    for run in (trial("order", drop_program), trial("order", store=True), trial("order", api="chat"), trial("late"))
]


@settings(max_examples=200)
@given(st.data())
def test_any_value_anywhere_gives_a_report_or_names_its_path(data):
    transcript = json.loads(json.dumps(data.draw(st.sampled_from(SAMPLES))))
    *path, key = data.draw(st.sampled_from(list(_paths(transcript))[1:]))
    functools.reduce(operator.getitem, path, transcript)[key] = data.draw(
        st.sampled_from([None, 1, "", "x", [], [1], {}, [{}]])
    )
    try:
        findings = check(transcript)
    except ParseError as error:
        assert str(error).startswith(f"exchange {[*path, key][0] + 1}: ")
    else:
        page = Markup(html_reports.check_page(transcript, findings, ["in"]))
        assert findings.summary().replace("`", "") in page.partition("<body")[2].striptags()


def test_checking_leaves_the_garbage_collector_on():
    def watched():
        for exchange in (START, RESUME):
            assert gc.isenabled()
            yield exchange

    assert check(watched()).ok


def test_the_same_request_twice_is_not_stated_as_a_certain_loss():
    def opening(name):
        program = P | {"id": f"cm_{name}", "call_id": name}
        asked = call(name, caller={"type": "program", "caller_id": name})
        return {"request": {"input": [USER]}, "response": {"output": [program, asked]}}

    assert check([opening("a"), opening("b")])[0].message.endswith("unless it begins a new run")


def test_a_response_that_was_cut_short_is_only_a_warning_once_the_client_asked_again():
    request = {"messages": [USER]}
    exchanges = [{"request": request, "response": completion(finish=finish)} for finish in ("length", "stop")]
    findings = check(exchanges, no_program=True)
    assert ([finding.severity for finding in findings], findings.ok) == (["warning"], True)
