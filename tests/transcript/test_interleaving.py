"""Several workers each record a part of one conversation, in files of their own."""

import pytest

from ptc_lab import Transcript, check, read, run, standin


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
def test_a_retry_in_another_file_comes_after_its_failure(tmp_path, store, failed_at, step):
    exchanges = list(recorded_order(store=store))
    failure = exchanges[failed_at] | {"response": {"error": {"message": "Busy."}}, "status": 500}
    exchanges.insert(failed_at, failure)
    transcript = read(*saved(tmp_path, [exchanges[0::2], exchanges[1::2]])[::step])
    assert list(transcript) == exchanges and check(transcript).ok
