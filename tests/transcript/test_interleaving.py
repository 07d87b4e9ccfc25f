"""Several workers each record a part of one conversation, in files of their own."""

import json
from itertools import product

import pytest
from support import PO, P, answer, call, message, sent_at

from ptc_lab import Transcript, check, read, run, standin
from ptc_lab.transcript.read import read_bytes

DONE = {"role": "assistant", "content": "Done."}


def recorded_order(**options):
    tools = standin.Warehouse().tools()
    return run(standin.client("order"), model="m", input="Order bolts.", tools=tools, **options).transcript


def saved(tmp_path, parts):
    paths = [tmp_path / f"{number}.jsonl" for number in range(len(parts))]
    for path, exchanges in zip(paths, parts, strict=True):
        Transcript(exchanges).save(path)
    return paths


@pytest.mark.parametrize("store", [False, True])
@pytest.mark.parametrize("step", [1, -1])
def test_the_parts_are_put_back_in_order(tmp_path, store, step):
    exchanges = recorded_order(store=store)
    transcript = read(*saved(tmp_path, [exchanges[0::2], exchanges[1::2]])[::step])
    assert list(transcript) == list(exchanges) and not list(check(transcript))
    assert [source.number for source in transcript.sources] == [1, 1, 2]


def test_files_that_are_whole_stay_in_their_order_although_they_share_ids(tmp_path):
    exchanges = recorded_order()
    paths = saved(tmp_path, [exchanges, exchanges])
    assert [source.file for source in read(*paths).sources] == [str(paths[0])] * 3 + [str(paths[1])] * 3


@pytest.mark.parametrize("store", [False, True])
@pytest.mark.parametrize("failed_at", [0, 1, 2])
@pytest.mark.parametrize("step", [1, -1])
def test_a_retry_in_another_file_excuses_its_failure(tmp_path, store, failed_at, step):
    exchanges = list(recorded_order(store=store))
    failure = exchanges[failed_at] | {"response": {"error": {"message": "Busy."}}, "status": 500}
    exchanges.insert(failed_at, failure)
    exchanges = [sent_at(time, exchange) for time, exchange in enumerate(exchanges)]
    transcript = read(*saved(tmp_path, [exchanges[0::2], exchanges[1::2]])[::step])
    assert check(transcript).ok


def outcomes_of_all_splits(exchanges, file_count):
    """Deal the exchanges out to some files in every possible way, and return the outcomes of checking those files."""
    outcomes = set()
    for file_numbers in product(range(file_count), repeat=len(exchanges)):
        texts = [""] * file_count
        for number, exchange in zip(file_numbers, exchanges, strict=True):
            texts[number] += json.dumps(exchange) + "\n"
        transcript = read_bytes((f"{number}.jsonl", text.encode()) for number, text in enumerate(texts))
        outcomes.add(check(transcript).outcome)
    return outcomes


def test_two_conversations_may_be_spread_over_three_files_in_any_way():
    assert outcomes_of_all_splits([*recorded_order(), *recorded_order()], 3) == {"finished"}


def test_a_final_message_that_comes_back_without_its_id_is_put_before_the_next_turn():
    exchanges, history = [], []
    for turn in "ab":
        program_id = {"call_id": f"call_{turn}"}
        responses = [
            [P | program_id | {"id": f"cm_{turn}"}, PO | program_id | {"id": f"po_{turn}"}, call(f"direct_{turn}")],
            [message("Done.", id=f"msg_{turn}")],
        ]
        history.append({"role": "user", "content": f"Order {turn}."})
        for output, kept in zip(responses, [[*responses[0], answer(f"direct_{turn}")], [DONE]], strict=True):
            exchanges.append({"request": {"model": "m", "input": list(history)}, "response": {"output": output}})
            history += kept
    assert outcomes_of_all_splits(exchanges, 3) == {"finished"}


def test_a_first_request_may_time_out_then_fail_and_then_succeed():
    first, second, last = recorded_order()
    slow = recorded_order()[0]
    expired = first | {"response": {"error": {"message": "Token expired."}}, "status": 401, "retry_count": 1}
    exchanges = list(map(sent_at, [2, 3, 4, 1, 5], [expired, first, second, slow, last]))
    assert outcomes_of_all_splits(exchanges, 2) == {"finished"}


def test_a_later_request_may_time_out_then_fail_and_then_succeed():
    first, second, last = recorded_order()
    expired = second | {"response": {"error": {"message": "Token expired."}}, "status": 401, "retry_count": 1}
    exchanges = list(map(sent_at, [1, 3, 4, 5, 2], [first, expired, second, last, second]))
    assert outcomes_of_all_splits(exchanges, 3) == {"finished"}


def test_files_with_times_are_merged_by_them_even_if_no_id_demands_it():
    hello = [{"role": "user", "content": "Hello."}]
    request = {"model": "m", "input": [*hello, DONE, {"role": "user", "content": "Order."}]}
    exchanges = [
        {"request": {"model": "m", "input": hello}, "response": {"output": [message("Done.")]}},
        {"request": request, "status": 500, "response": {}},
        {"request": request, "retry_count": 1, "response": {"output": [P, PO, message("Ordered.", id="msg_2")]}},
    ]
    assert outcomes_of_all_splits(list(map(sent_at, [1, 2, 3], exchanges)), 2) == {"finished"}


def test_jobs_that_ran_at_the_same_time_with_the_same_ids_are_not_merged(tmp_path):
    exchanges = list(map(sent_at, [1, 2, 3], recorded_order()))
    findings = check(read(*saved(tmp_path, [exchanges, exchanges, exchanges])))
    assert (findings.outcome, list(findings)) == ("finished", [])
