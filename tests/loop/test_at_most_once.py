"""A call runs at most once: with reused ids, replies that arrive twice, double clicks, crashes and Ctrl-C."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import call, completion, kinds, message, scripted
from support.paths import DATA, TESTS
from support.processes import python
from support.refund_desk import REFUND_THEN_MAIL, Desk

import ptc_lab.loop
from ptc_lab import PTCError, ResumeConflictError, aresume, arun, check, current_call, resume, run, standin, tool
from ptc_lab.loop import journal

TASK = {"model": "m", "input": "Go."}
RANDOM = "Zq8RkT2mXw4LpB7vNc1YhD5s"


@pytest.fixture
def desk():
    return Desk()


def paused_refund(desk, **options):
    """Return a paused run, and a function that resumes it with a decision."""
    client = standin.client(program=REFUND_THEN_MAIL)
    paused = run(client, **TASK, tools=desk.tools, **options)

    def decide(decision=True):
        return resume(client, paused.state, tools=desk.tools, approve={paused.pending[0].call_id: decision}, **options)

    return paused, decide


def test_calls_that_share_an_id_are_approved_one_by_one(desk):
    listed = [
        {"id": "refund:1", "type": "function", "function": {"name": "refund", "arguments": f'{{"cents":{cents}}}'}}
        for cents in (5, 90_000)
    ]
    client, _ = scripted(completion(tool_calls=listed), completion())
    paused = run(client, **TASK, tools=desk.tools, api="chat")
    assert [each.call_id for each in paused.pending] == ["refund:1#1", "refund:1#2"]
    with pytest.raises(ValueError, match="no such item"):
        resume(client, paused.state, tools=desk.tools, approve={"refund:1": True})
    paused = resume(client, paused.state, tools=desk.tools, approve={"refund:1#1": True})
    assert ([each.call_id for each in paused.pending], desk.ran) == (["refund:1#2"], [5])


def test_a_second_click_cannot_approve_the_next_call_with_the_same_id(desk):
    client, _ = scripted(*([call(0, "refund", f'{{"cents":{cents}}}')] for cents in (5, 90_000)))
    paused = resume(client, run(client, **TASK, tools=desk.tools).state, tools=desk.tools, approve={"call_0": True})
    with pytest.raises(ValueError, match="call_0#1"):
        resume(client, paused.state, tools=desk.tools, approve={"call_0": True})
    assert desk.ran == [5]


def test_a_new_call_under_the_ids_of_an_old_one_runs(desk):
    client, _ = scripted(*([call(RANDOM, "mail", f'{{"to":"{to}"}}')] for to in "ab"), [message()])
    assert run(client, **TASK, tools=desk.tools).text == "Done." and desk.ran == ["maila", "mailb"]


def test_the_user_is_not_asked_to_run_a_call_twice():
    client, _ = scripted([call(RANDOM)], [call(RANDOM)], [message()])
    tools = [{"type": "function", "name": "f"}]
    paused = run(client, **TASK, tools=tools)
    assert resume(client, paused.state, tools=tools, answers={f"call_{RANDOM}": "sent"}).text == "Done."


def test_a_call_that_ran_in_a_state_of_version_1_does_not_run_again(desk):
    saved = (DATA / "run-state-1.json").read_text(encoding="utf-8")
    look, *_, large_refund = json.loads(saved)["asked"]
    client, _ = scripted([look | {"id": "fc_new"}], [message()])
    tools = [*desk.tools, tool(lambda: desk.ran.append("look"), name="look", allowed_callers=["programmatic"])]
    resume(client, saved.replace("Go.", "Other."), tools=tools, approve={large_refund["call_id"]: True})
    assert desk.ran == [900]


def test_a_call_that_a_response_lists_twice_runs_and_goes_back_once(desk):
    client, requests = scripted([call(1, "mail"), call(1, "mail", "{ }")], [message()])
    run(client, **TASK, tools=desk.tools)
    assert desk.ran == ["mail"] and kinds(requests[1]["input"][1:]) == ["function_call", "function_call_output"]


@pytest.mark.parametrize("store", [False, True])
def test_a_reply_that_arrives_twice_runs_nothing_twice(desk, store):
    reply = [call(RANDOM, "mail")]
    client, requests = scripted(reply, reply, [message()])
    assert run(client, **TASK, tools=desk.tools, store=store).text == "Done."
    assert desk.ran == ["mail"] and requests[2]["input"] == requests[1]["input"]


def test_a_repeat_is_known_after_a_pause_and_needs_no_second_approval(desk):
    reply = [call(RANDOM, "refund", '{"cents":5}')]
    client, _ = scripted(reply, [call(2, "refund", '{"cents":6}')], reply, [message()])
    result = run(client, **TASK, tools=desk.tools)
    for _ in range(2):
        result = resume(client, result.state, tools=desk.tools, approve={result.pending[0].call_id: True})
    assert (result.text, desk.ran) == ("Done.", [5, 6])


def test_a_counted_id_runs_again_only_with_other_arguments_and_an_old_result_is_labelled(desk):
    calls = [[call(0, "mail", f'{{"to":"{to}"}}')] for to in "aba"]
    client, requests = scripted(*calls, [message()])
    result = run(client, **TASK, tools=desk.tools)
    assert desk.ran == ["maila", "mailb"] and [each.reason for each in result.failures] == ["repeated"]
    assert "It returned: mail 1;" in json.loads(requests[-1]["input"][-1]["output"])["error"]


def test_a_second_resume_gets_the_first_ones_results(desk):
    paused, decide = paused_refund(desk)
    assert [decide().text, decide().text, decide(False).text] == ["refund 1;mail 2;"] * 3
    assert desk.ran == [5, "mail"] and desk.ids == [paused.pending[0].call_id]


@pytest.mark.parametrize("detour", [[], [[message("Hm.", phase="commentary")]], [[call(9, "no_such_tool")]]])
def test_a_second_resume_stops_where_the_model_asks_for_other_calls(desk, detour):
    first, second = ([call(n, "mail", f'{{"to":"{to}"}}')] for n, to in ((2, "Ann"), (3, "ann")))
    client, _ = scripted([call(1, "refund", '{"cents":5}')], first, [message()], *detour, second)
    saved = run(client, **TASK, tools=desk.tools).state
    resume(client, saved, tools=desk.tools, approve={"call_1": True})
    with pytest.raises(ResumeConflictError) as caught:
        resume(client, saved, tools=desk.tools, approve={"call_1": True})
    with pytest.raises(ResumeConflictError):
        resume(client, caught.value.state, tools=desk.tools)
    assert desk.ran == [5, "mailAnn"]


def test_two_states_of_version_1_that_cannot_be_told_apart_share_no_result(desk, tmp_path):
    asked = call(0, "refund", '{"cents": 7}')
    old = json.loads((DATA / "run-state-1.json").read_text(encoding="utf-8"))
    changes = {"history": [asked], "asked": [asked], "waiting": {"0": "approval"}, "answers": {}, "approved": []}
    saved = json.dumps(old | changes | {"programs": []})
    client, _ = scripted([message()], [message()])
    decision = {"tools": desk.tools, "approve": {"call_0": True}}

    assert resume(client, saved, tools=desk.tools).pending  # a look does not use the state up
    resume(client, saved, **decision)
    with pytest.raises(ResumeConflictError, match="with a new file"):
        resume(client, saved, **decision)
    assert desk.ran == [7]
    resume(client, saved, **decision, journal=tmp_path / "other.db")
    assert desk.ran == [7, 7]


def test_a_denial_does_not_use_up_the_call_and_other_runs_are_not_affected(desk):
    _, decide = paused_refund(desk)
    assert [each.reason for each in decide(False).failures] == ["denied"] and 5 not in desk.ran
    assert decide().text == "refund 2;mail 3;"
    paused_refund(desk)[1]()
    assert desk.ran.count(5) == 2


@pytest.mark.slow
def test_a_double_click_waits_for_a_call_that_takes_long(desk, state, monkeypatch):
    monkeypatch.setattr(journal, "HEARTBEAT_SECONDS", 0.15)
    desk.during_refund = lambda: threading.Event().wait(1)
    _, decide = paused_refund(desk, journal=state)
    with ThreadPoolExecutor(4) as pool:
        texts = [result.text for result in pool.map(decide, [True] * 4)]
    assert texts == ["refund 1;mail 2;"] * 4 and desk.ran == [5, "mail"]


def test_an_async_double_click_pays_once():
    paid = []

    @tool(needs_approval=True, allowed_callers=["programmatic"])
    async def refund() -> str:
        await asyncio.sleep(0.05)
        paid.append(current_call().call_id)
        return "paid"

    async def main():
        client = standin.async_client(program="text(await tools.refund({}))")
        paused = await arun(client, **TASK, tools=[refund])
        approve = {paused.pending[0].call_id: True}
        return await asyncio.gather(*(aresume(client, paused.state, tools=[refund], approve=approve) for _ in "ab"))

    assert [result.text for result in asyncio.run(main())] == ["paid", "paid"] and len(paid) == 1


CRASH = """
import os, sys
from ptc_lab import resume, standin
from support.refund_desk import REFUND_THEN_MAIL, Desk
desk = Desk()
desk.during_refund = lambda: os._exit(9)
state, call_id, journal = sys.argv[1:]
resume(standin.client(program=REFUND_THEN_MAIL), state, tools=desk.tools, approve={call_id: True}, journal=journal)
"""


@pytest.mark.slow
def test_after_a_crash_the_outcome_is_unknown_and_the_call_is_not_run_again(desk, state, monkeypatch):
    monkeypatch.setattr(journal, "HEARTBEAT_SECONDS", 0.01)
    paused, decide = paused_refund(desk, journal=state)
    command = [*python(CRASH), paused.state, paused.pending[0].call_id, state]
    assert subprocess.run(command, cwd=TESTS).returncode == 9
    result = decide()
    assert [each.reason for each in result.failures] == ["unknown"] and "is unknown" in result.text
    assert desk.ran == ["mail"]


def test_a_journal_is_never_left_out_in_silence(desk, tmp_path, redis_server):
    client, file = standin.client(program=REFUND_THEN_MAIL), tmp_path / "journal.db"
    in_redis = run(client, **TASK, tools=desk.tools, journal=redis_server.url).state
    in_file = run(client, **TASK, tools=desk.tools, journal=file).state
    assert "hunter2" not in in_redis and resume(client, in_file, tools=desk.tools).pending
    file.unlink()
    for saved in (in_redis, in_file):
        with pytest.raises(ValueError, match="journal: the run"):
            resume(client, saved, tools=desk.tools)


def test_a_journal_that_goes_down_stops_the_run_and_loses_no_call(desk, redis_server):
    desk.during_refund = redis_server.stop
    _, decide = paused_refund(desk, journal=redis_server.url)
    with pytest.raises(PTCError, match="Redis does not answer") as caught:
        decide()
    assert desk.ran == [5]
    redis_server.start()
    client = standin.client(program=REFUND_THEN_MAIL)
    assert resume(client, caught.value.state, tools=desk.tools, journal=redis_server.url).text == "refund 1;mail 2;"


def test_the_memory_journal_is_bounded_and_drops_results_before_approved_claims(desk, monkeypatch):
    monkeypatch.setattr(journal, "MEMORY_BYTES", 200_000)
    monkeypatch.setattr(journal, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(journal, "_memory_stores", {})
    _, decide = paused_refund(desk)
    decide()
    big = tool(lambda: "x" * 50_000, name="f", needs_approval=True)
    for _ in range(10):
        client, _ = scripted([call()], [message()])
        resume(client, run(client, **TASK, tools=[big]).state, tools=[big], approve={"call_1": True})
    assert decide().failures[0].reason == "unknown" and desk.ran.count(5) == 1


@pytest.mark.slow
def test_ctrl_c_at_any_line_of_the_loop_leaves_a_state_that_reruns_nothing():
    folder = str(Path(ptc_lab.loop.__file__).parent)
    program = "text(await Promise.all([tools.mail({to: 'a'}), tools.mail({to: 'b'})]) + await tools.mail({to: 'c'}))"
    client, states = standin.client(program=program), 0

    for target in range(1, 100_000, 3):
        desk, lines = Desk(), iter(range(1, 10**9))

        def interrupt(frame, event, _, lines=lines, target=target):
            if not frame.f_code.co_filename.startswith(folder):
                return None
            if event == "line" and next(lines) == target:
                raise KeyboardInterrupt
            return interrupt

        before = sys.gettrace()
        sys.settrace(interrupt)
        try:
            run(client, **TASK, tools=desk.tools)
            break
        except KeyboardInterrupt as error:
            saved = getattr(error, "state", None)
        finally:
            sys.settrace(before)

        if saved is None:
            assert desk.ran in ([], ["maila", "mailb", "mailc"], ["mailb", "maila", "mailc"])
        else:
            states += 1
            assert resume(client, saved, tools=desk.tools).text
            assert len(desk.ran) == len(set(desk.ran))
    assert states > 100


def test_current_call_works_only_inside_a_tool():
    with pytest.raises(LookupError, match="inside a tool"):
        current_call()


def test_a_second_resume_cannot_repeat_a_call_after_a_detour_through_the_users_answer():
    sent = []
    tools = [tool(lambda: "ok", name="f", needs_approval=True), tool(lambda: sent.append("mail"), name="mail")]
    tools.append({"type": "function", "name": "ask_user"})
    client, _ = scripted([call()], [call(2, "mail")], [message()], [call(3, "ask_user")], [call(4, "mail")])
    saved = run(client, model="m", input="Go.", tools=tools).state
    resume(client, saved, tools=tools, approve={"call_1": True})
    with pytest.raises(ResumeConflictError):
        resume(client, saved, tools=tools, approve={"call_1": True})
    assert sent == ["mail"]


def test_a_first_resume_that_has_paused_keeps_its_place_against_a_second():
    tools = [tool(lambda: "ok", name="f", needs_approval=True), tool(lambda: "found", name="lookup")]
    client, _ = scripted([call()], [call(2)], [call(3, "lookup")], [message()])
    saved = run(client, model="m", input="Go.", tools=tools).state
    first = resume(client, saved, tools=tools, approve={"call_1": True})
    with pytest.raises(ResumeConflictError):
        resume(client, saved, tools=tools, approve={"call_1": True})
    assert resume(client, first.state, tools=tools, approve={"call_2": True}).text == "Done."


def test_the_error_of_a_journal_that_cannot_be_opened_has_a_state_to_resume(tmp_path):
    tools = [tool(lambda: "ok", name="f", needs_approval=True)]
    client, _ = scripted([call()], [message()])
    saved = run(client, model="m", input="Go.", tools=tools).state
    journal = tmp_path / "unmounted" / "journal.db"
    with pytest.raises(PTCError, match="cannot be used as a store") as failed:
        resume(client, saved, tools=tools, approve={"call_1": True}, journal=journal)
    journal.parent.mkdir()
    assert resume(client, failed.value.state, tools=tools, journal=journal).text == "Done."


def test_spacing_and_key_order_do_not_make_two_resumes_differ():
    sent = []

    def mail(a: int, b: int):
        sent.append(a)

    tools = [{"type": "function", "name": "f"}, tool(mail)]
    first, second = (call(2, "mail", arguments=text) for text in ('{"a":1,"b":2}', '{"b": 2, "a": 1}'))
    client, _ = scripted([call()], [first], [message()], [second], [message()])
    saved = run(client, model="m", input="Go.", tools=tools).state
    resume(client, saved, tools=tools, answers={"call_1": {"x": 1, "y": 2}})
    resume(client, saved, tools=tools, answers={"call_1": {"y": 2, "x": 1}})
    assert sent == [1]


@pytest.mark.slow
def test_a_claim_survives_if_the_journal_is_moved_without_its_log_after_a_crash(desk, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "HEARTBEAT_SECONDS", 0.01)
    paused, _ = paused_refund(desk, journal=tmp_path / "old.db")
    call_id = paused.pending[0].call_id
    assert subprocess.run([*python(CRASH), paused.state, call_id, tmp_path / "old.db"], cwd=TESTS).returncode == 9
    moved = (tmp_path / "old.db").rename(tmp_path / "new.db")
    client = standin.client(program=REFUND_THEN_MAIL)
    result = resume(client, paused.state, tools=desk.tools, approve={call_id: True}, journal=moved)
    assert [each.reason for each in result.failures] == ["unknown"] and desk.ran == ["mail"]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("mails", ["await mail(); await mail()", "await Promise.all([mail(), mail()])"])
def test_the_checker_finds_no_error_in_the_traffic_of_a_double_click(desk, order, mails):
    program = {"program": f"const mail = () => tools.mail({{}}); await tools.refund({{cents: 5}}); {mails}; text(1)"}
    client = standin.client(standin.script(program, program))

    def approve(paused):
        return resume(client, paused.state, tools=desk.tools, approve={paused.pending[0].call_id: True})

    first = run(client, **TASK, tools=desk.tools)
    clicks = [approve(first), approve(first)]
    results = [first, *clicks, *(approve(clicks[number]) for number in order)]
    findings = check([exchange for result in results for exchange in result.transcript])
    assert findings.errors == [] and desk.ran == [5, "mail", "mail"] * 2
