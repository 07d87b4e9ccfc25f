"""The `openai` package retries a request whose response it never got. A program in that response is not abandoned."""

import json
import time
from itertools import count, cycle, permutations

import httpx2
import openai
import pytest
from support import CALLER, PO, USER, P, answer, call, message, sent_at

from ptc_lab import ParseError, check, http, read, recording, run, standin
from ptc_lab.transcript import Source, Transcript

TASK = {"model": standin.MODEL, "input": "Order."}


def record_run(path, url, lost_replies):
    """Record a correct agent's run. The replies with these numbers are recorded, and then lost on their way."""
    replies = []

    class LosesReplies(http.Layer):
        def handle_request(self, request):
            reply = self.inner.handle_request(request)
            reply.read()
            replies.append(reply)
            if len(replies) in lost_replies:
                return httpx2.Response(504, headers={"retry-after-ms": "1"})
            return reply

    http_client = http.client(lambda inner: LosesReplies(http.RecordingTransport(inner, path, may_lose_replies=True)))
    with openai.OpenAI(base_url=url, api_key="none", http_client=http_client) as client:
        run(client, tools=standin.Warehouse().tools(), **TASK)
    return read(path)


@pytest.fixture(scope="module")
def url():
    with standin.serve("order") as address:
        yield address


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.mark.parametrize("lost_replies", [{1}, {1, 2}, {2}, {3}, {1, 3, 5}])
def test_lost_replies_are_not_reported(path, url, lost_replies):
    transcript = record_run(path, url, lost_replies)
    assert sum("retry_count" in exchange for exchange in transcript) == len(lost_replies)
    findings = check(path)
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_a_slow_attempt_may_be_recorded_after_its_retry(path, url):
    lost, *others = record_run(path, url, {1})
    findings = check([*others, lost])
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_a_retry_excuses_only_one_attempt(path, url):
    earlier_run = record_run(path.with_name("earlier.jsonl"), url, set())
    findings = check([earlier_run[0], *record_run(path, url, {1})])
    assert findings.outcome == "unfinished"
    assert "response 1" in findings[0].message


def test_a_program_that_the_retry_got_can_still_be_abandoned(path, url):
    findings = check(record_run(path, url, {1})[:2])
    assert findings.outcome == "unfinished"
    assert "response 2" in findings[0].message


def test_without_the_count_the_same_traffic_looks_like_a_restart(path, url):
    transcript = record_run(path, url, {1, 2})
    for exchange in transcript:
        exchange.pop("retry_count", None)
    assert check(transcript).outcome == "restarted"


@pytest.mark.parametrize(("header_value", "outcome"), [("1", "finished"), ("once", "unfinished")])
def test_the_count_is_read_from_a_har_file(path, url, header_value, outcome):
    entries = []
    for exchange in record_run(path, url, {1}):
        header = {"name": "X-Stainless-Retry-Count", "value": header_value if "retry_count" in exchange else "0"}
        body = {"text": json.dumps(exchange["request"])}
        request = {"method": "POST", "url": f"{url}/responses", "headers": [header], "postData": body}
        response = {"status": 200, "content": {"text": json.dumps(exchange["response"])}}
        entries.append({"request": request, "response": response})
    har_file = path.with_suffix(".har")
    har_file.write_text(json.dumps({"log": {"entries": entries}}))
    assert check(har_file).outcome == outcome


def test_a_retry_that_got_no_reply_may_be_missing(path, url):
    lost, _, *others = record_run(path, url, {1, 2})
    findings = check([lost, *others])
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_a_retry_does_not_excuse_another_conversation_with_the_same_last_message(path, url):
    lost, *others = record_run(path, url, {1})
    lost["request"]["instructions"] = "You are another agent."
    assert check([*others, lost]).outcome == "unfinished"


def test_a_recording_client_writes_no_count_since_it_gets_each_reply_that_it_records(path, url):
    with recording(path) as client:
        client.post(f"{url}/responses", json=TASK, headers={"x-stainless-retry-count": "1"})
    assert "retry_count" not in read(path)[0]


def numbered_run(name, question):
    """Return the two exchanges of a run behind a gateway that gives every conversation the same call ids."""
    history = [{"role": "user", "content": question}]
    pause = [P | {"id": f"cm_{name}"}, call(caller=CALLER) | {"id": f"fc_{name}"}]
    ending = [PO | {"id": f"po_{name}"}, message(id=f"msg_{name}")]
    return [
        {"request": {"model": "m", "input": items, "store": False}, "response": {"output": output}}
        for items, output in [(history, pause), ([*history, *pause, answer(caller=CALLER)], ending)]
    ]


def test_a_program_that_ends_twice_does_not_end_another_one_with_its_call_id():
    abandoned, _ = numbered_run("a", "Order bolts.")
    start, end = numbered_run("b", "Order nuts.")
    assert check([abandoned, start, end, end | {"retry_count": 1}]).outcome == "unfinished"


def test_a_slow_attempt_with_the_same_call_ids_is_not_taken_for_the_one_that_arrived():
    slow, _ = numbered_run("a", "Order bolts.")
    start, end = numbered_run("b", "Order bolts.")
    findings = check([sent_at(2, start | {"retry_count": 1}), sent_at(1, slow, until=3), sent_at(4, end)])
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_overlapping_conversations_with_the_same_call_ids_stay_apart():
    start_a, end_a = numbered_run("a", "Order bolts.")
    start_b, end_b = numbered_run("b", "Order nuts.")
    findings = check([start_a, start_b, end_a, end_b])
    assert (findings.outcome, list(findings)) == ("finished", [])


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_attempts_that_got_the_same_items_may_be_recorded_in_any_order(path, url, order):
    first, *attempts, last = record_run(path, url, {2, 3})
    assert [attempt.get("retry_count") for attempt in attempts] == [None, 1, 2]
    early, *late = [attempts[number] for number in order]
    findings = check([first, early, last, *late])
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_a_slow_attempt_does_not_hide_that_the_agent_stopped_at_the_program_output():
    start, end = numbered_run("a", "Order bolts.")
    end["response"]["output"].pop()
    assert check([start, end | {"retry_count": 1}, end]).outcome == "unfinished"


@pytest.mark.parametrize("fault", [{"damage": "cut off", "response": None}, {"status": 500, "response": {}}])
def test_an_attempt_that_failed_after_its_retry_had_succeeded_is_not_reported(fault):
    start, end = numbered_run("a", "Order bolts.")
    findings = check([sent_at(1, start), sent_at(3, end | {"retry_count": 1}), sent_at(2, end | fault, until=4)])
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_the_transcript_of_an_idle_proxy_is_skipped_unless_it_is_the_only_one(path, url):
    record_run(path, url, set())
    idle = path.with_name("idle.jsonl")
    idle.touch()
    transcript = read(idle, path)
    assert check(transcript).ok
    assert transcript.notes == [f"{idle}: skipped, since the file is empty."]
    with pytest.raises(ParseError, match="the file is empty"):
        read(idle)


def test_failures_in_any_order_are_still_failures():
    start, _ = numbered_run("a", "Order bolts.")
    failure = start | {"status": 500, "response": {}}
    for_other_model = failure | {"request": start["request"] | {"model": "other"}}
    assert check([failure | {"retry_count": 1}, for_other_model, failure]).outcome == "refused"


def test_the_stand_in_records_the_count_too(path):
    with standin.serve("order", record=path) as url:
        record_run(path.with_name("client.jsonl"), url, {1})
    findings = check(path)
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_a_request_may_be_sent_again_with_a_new_token_and_then_time_out(path, url):
    transcript = record_run(path, url, {1})
    expired = transcript[0] | {"status": 401, "response": {"error": {"message": "Token expired."}}}
    findings = check([expired, *transcript])
    assert (findings.outcome, [finding.rule.id for finding in findings]) == ("finished", ["request-failed"])


def test_a_timed_out_first_attempt_may_get_a_401_after_its_retry_has_succeeded():
    start, end = numbered_run("a", "Order bolts.")
    expired = start | {"status": 401, "response": {"error": {"message": "Token expired."}}}
    assert (
        check([sent_at(2, start | {"retry_count": 1}), sent_at(1, expired, until=3), sent_at(4, end)]).outcome
        == "finished"
    )


@pytest.mark.parametrize(("status", "retry_count"), [(500, 1), (401, 0)])
@pytest.mark.parametrize("retry_gets_message", [True, False])
def test_a_failed_follow_up_is_excused_if_the_agents_retry_finishes(status, retry_count, retry_gets_message):
    start, end = numbered_run("a", "Order bolts.")
    early_end = end | {"response": {"output": [PO]}}
    request = end["request"] | {"input": [*end["request"]["input"], PO]}
    follow_up = {"request": request, "status": status, "response": {"error": {"message": "No."}}}
    if not retry_gets_message:
        end["response"]["output"].pop()
    findings = check([start, early_end, follow_up, end | {"retry_count": retry_count}])
    assert findings.outcome == ("finished" if retry_gets_message else "unfinished")


EXPIRED = {"status": 401, "response": {"error": {"message": "Token expired."}}}


def test_a_token_may_expire_while_an_attempt_that_timed_out_is_still_running():
    start, end = numbered_run("a", "Order bolts.")
    retry, slow = end | EXPIRED | {"retry_count": 1}, end | EXPIRED
    findings = check([sent_at(1, start), sent_at(3, retry), sent_at(4, end), sent_at(2, slow, until=5)])
    assert findings.outcome == "finished"
    assert "but a retry succeeded" in findings[0].message


def test_the_follow_up_of_an_attempt_that_timed_out_may_fail_after_the_turn_has_finished():
    start, end = numbered_run("a", "Order bolts.")
    early_end = end | {"response": {"output": [PO]}}
    follow_up = {"request": end["request"] | {"input": [*end["request"]["input"], PO]}}
    answered = follow_up | {"response": {"output": [message()]}}
    exchanges = [start, end | EXPIRED | {"retry_count": 1}, early_end, answered, early_end, follow_up | EXPIRED]
    exchanges = map(sent_at, [1, 3, 4, 5, 2, 6], exchanges)
    assert check(exchanges).outcome == "finished"


@pytest.mark.parametrize("retry_count", [0, 1])
def test_a_reply_that_was_lost_does_not_excuse_the_failure_of_its_retry(retry_count):
    start, end = numbered_run("a", "Order bolts.")
    assert check([start, end, end | EXPIRED | {"retry_count": retry_count}]).outcome == "refused"


def test_two_attempts_that_got_the_same_program_output_each_keep_their_follow_up():
    start, end = numbered_run("a", "Order bolts.")
    early_end = end | {"response": {"output": [PO]}}
    history = [*end["request"]["input"], PO]
    kept, lost = (
        {"request": end["request"] | {"input": history}, "response": {"output": [call(name)]}}
        for name in ("kept", "lost")
    )
    last_request = end["request"] | {"input": [*history, call("kept"), answer("kept")]}
    last = {"request": last_request, "response": {"output": [message()]}}
    findings = check([start, early_end, end | EXPIRED | {"retry_count": 1}, early_end, kept, last, lost])
    assert (findings.outcome, [finding.rule.id for finding in findings]) == ("finished", ["request-failed"])


@pytest.mark.parametrize(("failed_at", "outcome"), [(1, "finished"), (5, "refused")])
@pytest.mark.parametrize("order", [[0, 1, 2], [0, 2, 1], [2, 0, 1]])
def test_a_failed_first_request_is_excused_only_by_a_success_that_was_sent_later(failed_at, outcome, order):
    start, end = numbered_run("a", "Order bolts.")
    exchanges = [sent_at(2, start), sent_at(3, end), sent_at(failed_at, start | EXPIRED)]
    sources = [Source("a.jsonl", 1), Source("a.jsonl", 2), Source("b.jsonl", 1)]
    transcript = Transcript([exchanges[index] for index in order], [sources[index] for index in order])
    assert check(transcript).outcome == outcome


def test_without_times_a_success_in_an_earlier_file_does_not_excuse_a_failed_first_request():
    start, end = numbered_run("a", "Order bolts.")
    sources = [Source("a.jsonl", 1), Source("a.jsonl", 2), Source("b.jsonl", 1)]
    assert check(Transcript([start, end, start | EXPIRED], sources)).outcome == "refused"


@pytest.mark.parametrize(("other_run_at", "outcome"), [(990, "finished"), (800, "unfinished"), (1001, "unfinished")])
def test_a_retry_replaces_only_an_attempt_that_came_just_before_it(other_run_at, outcome):
    abandoned, _ = numbered_run("a", "Order bolts.")
    start, end = numbered_run("b", "Order bolts.")
    exchanges = [sent_at(other_run_at, abandoned), sent_at(1000, start | {"retry_count": 1}), sent_at(1002, end)]
    assert check(exchanges).outcome == outcome


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("finished_branch_pauses", [True, False])
def test_a_fork_whose_one_branch_dies_is_unfinished_in_either_order(step, finished_branch_pauses):
    start, end = numbered_run("a", "Order bolts.")
    history = end["request"]["input"]

    def exchange(items, output):
        return {"request": end["request"] | {"input": items}, "response": {"output": output}}

    other_output = history[-1] | {"output": '"sold out"'}
    dying = [exchange([*history[:-1], other_output], [call("refund", caller=CALLER) | {"name": "refund"}])]
    finished = [end]
    if finished_branch_pauses:
        pause = [call("ship", caller=CALLER), answer("ship", caller=CALLER)]
        finished = [exchange(history, pause[:1]), exchange([*history, *pause], end["response"]["output"])]
    first, second = [dying, finished][::step]
    assert check([start, *first, *second]).outcome == "unfinished"


def test_a_recording_has_the_times_of_each_exchange(path, url):
    before = time.time()
    transcript = record_run(path, url, set())
    times = [exchange[key] for exchange in transcript for key in ("started_at", "ended_at")]
    assert len(times) == 6 and before - 0.001 < times[0] and times == sorted(times)


@pytest.mark.parametrize("value", ["noon", float("nan"), [1]])
def test_a_time_that_is_no_number_is_refused(value):
    start, _ = numbered_run("a", "Order bolts.")
    with pytest.raises(ParseError, match="exchange 1: started_at"):
        check([start | {"started_at": value}])


@pytest.mark.parametrize("failures", [1, 2, 3])
@pytest.mark.parametrize("is_recorded_late", [False, True])
def test_a_failed_request_with_no_items_is_excused_by_one_with_the_whole_history(failures, is_recorded_late):
    start, end = numbered_run("a", "Order bolts.")
    resume = end["request"] | {"store": True}
    early_end = {"request": resume, "response": {"id": "resp_2", "output": [PO]}}
    failure = {"request": {"model": "m", "previous_response_id": "resp_2", "input": []}, "status": 500, "response": {}}
    whole = {"request": resume | {"input": [*resume["input"], PO]}, "response": {"output": [message()]}}
    first, second, *failed, last = map(sent_at, count(), [start, early_end, *[failure] * failures, whole])
    exchanges = [first, second, last, *failed] if is_recorded_late else [first, second, *failed, last]
    assert check(exchanges).outcome == "finished"


def test_a_retry_does_not_replace_a_branch_that_had_other_tool_outputs():
    start, end = numbered_run("a", "Order bolts.")
    *history, output = end["request"]["input"]
    request = end["request"] | {"input": [*history, output | {"output": '"sold out"'}]}
    dying = {"request": request, "response": {"output": [call("refund", caller=CALLER)]}}
    assert check([start, dying, end | {"retry_count": 1}]).outcome == "unfinished"


def test_a_program_whose_request_the_agent_itself_sent_again_is_reported_with_that_doubt():
    lost, _ = numbered_run("a", "Order bolts.")
    findings = check([lost, *numbered_run("b", "Order bolts.")])
    assert findings.outcome == "unfinished"
    assert findings[0].message.endswith("Its request was sent again, so the agent may never have received it")


@pytest.mark.parametrize(("same_outputs", "outcome"), [(True, "finished"), (False, "refused")])
def test_a_branch_that_fails_is_not_excused_by_another_that_has_finished(same_outputs, outcome):
    start, end = numbered_run("a", "Order bolts.")
    *history, output = end["request"]["input"]
    pause = [call("ship", caller=CALLER), answer("ship", caller=CALLER)]
    resumed = end | {"response": {"output": pause[:1]}}
    finished = end | {"request": end["request"] | {"input": [*history, output, *pause]}}
    other_output = output if same_outputs else output | {"output": '"denied"'}
    failed = {"request": end["request"] | {"input": [*history, other_output]}, "status": 500, "response": {}}
    assert check([start, resumed, finished, failed]).outcome == outcome


def test_a_run_without_times_does_not_disturb_the_order_of_one_that_has_them():
    slow, _ = numbered_run("b", "Order bolts.")
    start, end = numbered_run("c", "Order bolts.")
    timed = [sent_at(2, start | {"retry_count": 1}), sent_at(1, slow, until=3), sent_at(4, end)]
    assert check([*numbered_run("a", "Order bolts."), *timed]).outcome == "finished"


def with_last_item(exchange, item):
    return exchange | {"request": exchange["request"] | {"input": [*exchange["request"]["input"], item]}}


OUTAGE = {"status": 503, "response": {}}


@pytest.mark.parametrize(("failed_at", "role"), [(0, "system"), (0, "developer"), (1, "developer"), (1, "user")])
def test_a_retry_may_refresh_the_context_at_the_end_of_its_input(failed_at, role):
    exchanges = numbered_run("a", "Order bolts.")
    failed, retry = (with_last_item(exchanges[failed_at], {"role": role, "content": time}) for time in ("9:00", "9:01"))
    exchanges[failed_at : failed_at + 1] = [failed | OUTAGE, retry]
    findings = check(exchanges)
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_the_same_reminder_does_not_make_another_question_a_retry():
    reminder = {"role": "developer", "content": "Be brief."}
    failed, _ = numbered_run("a", "Order bolts.")
    start, end = numbered_run("b", "Order nuts.")
    assert check([with_last_item(failed, reminder) | OUTAGE, with_last_item(start, reminder), end]).outcome == "refused"


@pytest.mark.parametrize(("second_user", "outcome"), [("ada", "finished"), ("bob", "refused")])
def test_another_users_success_is_no_retry(second_user, outcome):
    start, end = numbered_run("a", "Order bolts.")
    first, second = (
        start | {"request": start["request"] | {"safety_identifier": user}} for user in ("ada", second_user)
    )
    assert check([first | OUTAGE, second, end]).outcome == outcome


def test_a_branch_that_stops_is_found_although_the_context_was_refreshed():
    start, end = numbered_run("a", "Order bolts.")
    *history, output = end["request"]["input"]
    request = end["request"] | {"input": [*history, output | {"output": '"sold out"'}]}
    dying = {"request": request, "response": {"output": [call("refund", caller=CALLER)]}}
    branches = [
        with_last_item(each, {"role": "developer", "content": time}) for each, time in [(dying, "1"), (end, "2")]
    ]
    assert check([start, *branches]).outcome == "unfinished"


def test_a_retry_that_gets_the_same_program_output_as_a_lost_attempt_still_needs_its_final_message():
    start, end = numbered_run("a", "Order bolts.")
    early_end = end | {"response": {"output": [PO]}}
    failed_follow_up = with_last_item(end, PO) | OUTAGE
    assert check([start, early_end, failed_follow_up, early_end | {"retry_count": 1}]).outcome == "unfinished"


def summary_of(file_id):
    parts = [{"type": "input_text", "text": "Summarise."}, {"type": "input_file", "file_id": file_id}]
    return [{"role": "user", "content": parts}]


def question_and_context(question, role):
    return [{"role": "user", "content": question}, {"role": role, "content": "Be brief."}]


@pytest.mark.parametrize("is_first_turn", [True, False])
@pytest.mark.parametrize(
    ("failed", "other"),
    [
        (summary_of("file-1"), summary_of("file-2")),
        (question_and_context("A?", "developer"), question_and_context("B?", "developer")),
        (question_and_context("A?", "user"), question_and_context("B?", "user")),
    ],
)
def test_a_failed_question_is_excused_only_by_the_same_question(failed, other, is_first_turn):
    def outcome(answered):
        earlier = [] if is_first_turn else [{"role": "user", "content": "Hi."}, message("Hello.", id="msg_0")]
        history = [*earlier, *answered, message(id="msg_1"), {"role": "user", "content": "Thanks."}]
        exchanges = [
            {"request": {"input": earlier[:1]}, "response": {"output": earlier[1:]}},
            {"request": {"input": earlier + failed}} | OUTAGE,
            {"request": {"input": earlier + answered}, "response": {"output": [message(id="msg_1")]}},
            {"request": {"input": history}, "response": {"output": [message("Bye.", id="msg_2")]}},
        ]
        return check(exchanges[1:] if is_first_turn else exchanges).outcome

    assert (outcome(failed), outcome(other)) == ("no-program", "refused")


@pytest.mark.parametrize(("is_continued", "outcome"), [(True, "finished"), (False, "unfinished")])
def test_a_first_response_that_is_cut_off_is_not_hidden_by_another_run(path, url, is_continued, outcome):
    start, *rest = record_run(path, url, set())
    cut_off = start | {"response": None, "damage": "cut off"}
    first_run = [cut_off, *rest] if is_continued else [cut_off]
    for exchange in first_run:
        exchange["request"]["user"] = "ada"
    assert check([*first_run, *record_run(path.with_name("b.jsonl"), url, set())]).outcome == outcome


def test_the_agent_may_resend_its_request_after_the_follow_up_got_a_call_that_never_reached_it():
    start, end = numbered_run("a", "Order bolts.")
    early_end = end | {"response": {"output": [PO]}}
    follow_up = with_last_item(end, PO) | {"response": {"output": [call("lost")]}}
    findings = check([start, early_end, follow_up, end])
    assert (findings.outcome, list(findings)) == ("finished", [])


@pytest.mark.parametrize("continued", [0, 1])
def test_another_conversation_with_the_same_call_ids_may_end_between_two_attempts(continued):
    start, end = numbered_run("a", "Order bolts.")
    program_output = end["response"]["output"][0]
    early_end = end | {"response": {"output": [program_output]}}
    follow_up = with_last_item(end, program_output)
    answers = [follow_up | {"response": {"output": [message(id=f"msg_{number}")]}} for number in range(2)]
    next_turn = with_last_item(with_last_item(follow_up, message(id=f"msg_{continued}")), USER)
    next_turn["response"] = {"output": [message(id="msg_bye")]}
    other_user = numbered_run("b", "Order nuts.")
    retry = [early_end | {"retry_count": 1}, answers[1] | {"retry_count": 1}]
    assert check([start, early_end, *other_user, answers[0], *retry, next_turn]).outcome == "finished"


@pytest.mark.parametrize(("question", "outcome"), [("Order bolts.", "finished"), ("An example.", "unfinished")])
def test_a_cut_first_response_is_continued_only_by_a_request_that_holds_its_question(question, outcome):
    cut_off = numbered_run("a", "Order bolts.")[0] | {"response": None, "damage": "cut off"}
    earlier = [{"role": "user", "content": question}, {"role": "assistant", "content": "Which size?"}]
    later_run = numbered_run("b", "M8.")
    for exchange in later_run:
        exchange["request"]["input"] = earlier + exchange["request"]["input"]
    assert check([cut_off, *later_run]).outcome == outcome


def test_a_cut_first_response_may_be_continued_by_its_id():
    start, end = numbered_run("a", "Order bolts.")
    resume = {"model": "m", "previous_response_id": "resp_1", "input": [answer(caller=CALLER)]}
    assert check([start | {"response": None, "damage": "cut off"}, end | {"request": resume}]).outcome == "finished"


@pytest.mark.parametrize("step", [1, -1])
def test_a_lost_final_response_does_not_hide_that_its_retry_was_cut_off(step):
    start, end = numbered_run("a", "Order bolts.")
    attempts = [sent_at(2, end), sent_at(3, end | {"retry_count": 1, "response": None, "damage": "cut off"})]
    assert check([sent_at(1, start), *attempts[::step]]).outcome == "unfinished"


@pytest.mark.parametrize("prompt", ["greeting", "shared context", "stored history"])
def test_a_user_who_died_at_a_cut_first_response_is_not_hidden_by_a_similar_prompt(prompt):
    def run_of(name, question):
        exchanges = numbered_run(name, question)
        for request in (exchange["request"] for exchange in exchanges):
            if prompt == "stored history":
                request["previous_response_id"] = f"resp_before_the_recording_{name}"
            else:
                request["input"] = [{"role": "assistant", "content": "How can I help?"}, *request["input"]]
            if prompt == "shared context":
                request["input"].insert(2, {"role": "user", "content": "Be brief."})
            if prompt == "greeting":
                request["user"] = name
        return exchanges

    cut_off = run_of("a", "Order bolts.")[0] | {"response": None, "damage": "cut off"}
    other_run = run_of("b", "Order bolts." if prompt == "greeting" else "Order nuts.")
    assert check(other_run).outcome == "finished"
    assert check([cut_off, *other_run]).outcome == "unfinished"


GO_ON = {"role": "user", "content": "Go on."}


@pytest.mark.parametrize(
    ("first", "then", "is_continued"),
    [
        ({}, {"previous_response_id": "resp_cut", "input": [GO_ON]}, True),
        ({}, {"previous_response_id": "resp_other", "input": [answer()]}, False),
        ({"conversation": "conv_1"}, {"conversation": {"id": "conv_1"}, "input": [GO_ON]}, True),
        ({"conversation": "conv_1"}, {"conversation": "conv_2", "input": [GO_ON]}, False),
        ({}, {"input": [USER, GO_ON]}, True),
    ],
)
def test_a_user_may_stop_a_stream_and_write_again(first, then, is_continued):
    events = [{"type": "response.created", "response": {"id": "resp_cut"}}]
    cut_off = {"request": {"input": [USER], **first}, "response": None, "events": events, "damage": "cut off"}
    assert check([cut_off, {"request": then, "response": {"output": [message()]}}], no_program=True).ok == is_continued


def chat(user, *texts, reply):
    """Return an exchange of a user whose agent keeps no ids. `texts` alternate between the user and the assistant."""
    items = [{"role": role, "content": text} for role, text in zip(cycle(["user", "assistant"]), texts)]
    output = [message(reply, id=f"msg_{user}_{len(texts)}")]
    return {"request": {"input": items, "safety_identifier": user}, "response": {"output": output}}


def test_a_retry_is_recognized_although_another_conversation_got_the_same_greeting_in_between():
    greeting, task = chat(None, "Hi.", reply="Hello."), chat(None, "Hi.", "Hello.", "Order.", reply="Done.")
    other_greeting = greeting | {"response": {"output": [message("Hello.", id="msg_other")]}}
    assert check([greeting, task | OUTAGE, other_greeting, task], no_program=True).ok


@pytest.mark.parametrize(
    ("fault", "outcome"), [(OUTAGE, "refused"), ({"response": None, "damage": "cut off"}, "unfinished")]
)
def test_a_user_who_died_after_the_greeting_is_not_hidden_by_one_who_got_the_same(fault, outcome):
    greetings = [chat(user, "Hi.", reply="Hello.") for user in ("ada", "bob")]
    died, finished = (chat(user, "Hi.", "Hello.", "Order.", reply="Done.") for user in ("ada", "bob"))
    assert check([*greetings, died | fault, finished]).outcome == outcome


def test_a_yes_that_succeeded_on_another_branch_does_not_excuse_one_that_failed():
    bolts, nuts = (["Hi.", "Hello.", f"Order {part}.", f"Really {part}?"] for part in ("bolts", "nuts"))
    exchanges = [
        chat(None, "Hi.", reply="Hello."),
        chat(None, *bolts[:3], reply=bolts[3]),
        chat(None, *nuts[:3], reply=nuts[3]),
        chat(None, *nuts, "Yes.", reply="Done."),
        chat(None, *nuts, "Yes.", "Done.", "Thanks.", reply="Bye."),
        chat(None, *bolts, "Yes.", reply="Done.") | OUTAGE,
    ]
    assert check(exchanges).outcome == "refused"


def test_a_retry_may_trim_old_turns_from_a_history_that_has_no_ids():
    texts = ["One.", "First.", "Two.", "Second.", "Three."]
    too_long = chat(None, *texts, reply="") | {"status": 400, "response": {"error": {"message": "Too long."}}}
    earlier_turns = [chat(None, *texts[:1], reply="First."), chat(None, *texts[:3], reply="Second.")]
    assert check([*earlier_turns, too_long, chat(None, *texts[2:], reply="Third.")], no_program=True).ok


def test_one_users_completed_program_does_not_make_up_for_anothers_after_the_same_greeting():
    exchanges = [chat(user, "Hi.", reply="Hello.") for user in ("ada", "bob")]
    for user, status in [("ada", "incomplete"), ("bob", "completed")]:
        task = chat(user, "Hi.", "Hello.", f"Order for {user}.", reply="Done.")
        program = [P | {"id": f"cm_{user}"}, PO | {"id": f"po_{user}", "status": status}]
        task["response"]["output"][:0] = [item | {"call_id": f"call_{user}"} for item in program]
        exchanges.append(task)
    assert check(exchanges).outcome == "incomplete"


@pytest.mark.parametrize("failed_at", [0, 1])
@pytest.mark.parametrize(("is_retried", "outcome"), [(True, "finished"), (False, "refused")])
def test_a_background_response_that_failed_is_excused_by_a_retry(failed_at, is_retried, outcome):
    def in_background(exchange, response_id, result):
        queued = {"id": response_id, "status": "queued", "output": []}
        request = exchange["request"] | {"background": True}
        return [{"request": request, "response": queued}, {"request": None, "response": queued | result}]

    failure = {"status": "failed", "error": {"code": "server_error", "message": "Try again."}}
    exchanges = []
    for number, exchange in enumerate(numbered_run("a", "Order bolts.")):
        if number == failed_at:
            exchanges += in_background(exchange, "resp_failed", failure)
            if not is_retried:
                break
        exchanges += in_background(exchange, f"resp_{number}", exchange["response"] | {"status": "completed"})
    assert check(exchanges).outcome == outcome


@pytest.mark.parametrize(
    ("question", "asked_at", "outcome"),
    [
        ("Refund ticket 1. The tool said: ok", 2, "restarted"),
        ("Refund ticket 10", 2, "unfinished"),
        ("Refund ticket 1 and 2", 1.1, "unfinished"),
    ],
)
def test_another_users_question_is_not_taken_for_a_retelling_of_an_abandoned_task(question, asked_at, outcome):
    abandoned, _ = numbered_run("a", "Refund ticket 1")
    other = json.loads(json.dumps(numbered_run("b", question)).replace(P["call_id"], "call_other"))
    assert check([sent_at(1, abandoned), sent_at(asked_at, other[0]), sent_at(3, other[1])]).outcome == outcome


def test_the_expired_tokens_of_many_conversations_are_one_warning():
    exchanges = []
    for number in range(20):
        start, end = numbered_run(str(number), f"Order {number} bolts.")
        exchanges += [start | {"status": 401, "response": {"error": {"message": "Token expired."}}}, start, end]
    (warning,) = check(exchanges)
    assert (warning.severity, len(warning.consequences), warning.more) == ("warning", 6, 13)
