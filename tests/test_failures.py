"""A 200 is not always a success, and a keep-alive is never damage."""

import json

import pytest
from support import call, message

from ptc_lab import StreamError
from ptc_lab.standin import events
from ptc_lab.wire.formats import CHAT, RESPONSES
from ptc_lab.wire.stream import FailedStreamError, is_keep_alive


def chunk(finish=None, **delta):
    return {"id": "x", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


STREAMS = {
    RESPONSES: list(events.stream({"status": "completed", "output": [message("Hi."), call()]})),
    CHAT: [chunk(content="Hi."), chunk("stop")],
}
KEEP_ALIVES = [
    ("ping", '{"at": 1}'),
    ("keep-alive", "1700000000"),
    ("message", "ping"),
    ("", '"ping"'),
    ("", ""),
    ("", " \n"),
    ("", "null"),
    ("", ": OPENROUTER PROCESSING"),
    ("", "{}"),
    ("", '{"type": "keepalive", "sequence_number": 3}'),
    ("", '{"type": "response.heartbeat"}'),
]


@pytest.mark.parametrize("wire", STREAMS)
@pytest.mark.parametrize(("name", "data"), KEEP_ALIVES)
def test_a_keep_alive_changes_nothing_wherever_it_comes(wire, name, data):
    assert is_keep_alive(name, data)
    reader = wire.reader(None)
    for text in [*map(json.dumps, STREAMS[wire]), "[DONE]"]:
        reader.feed_sse(name, data)
        reader.feed_sse("message", text)
    reader.feed_sse(name, data)
    assert reader.finish() == wire.reader(None).finish(STREAMS[wire])
    assert reader.events == STREAMS[wire]


@pytest.mark.parametrize("wire", STREAMS)
def test_a_decoded_keep_alive_is_skipped(wire):
    padded = [{}, *STREAMS[wire], {"type": "ping"}]
    assert wire.reader(None).finish(padded) == wire.reader(None).finish(STREAMS[wire])


@pytest.mark.parametrize("wire", STREAMS)
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("Broke.", "Broke"),
        ('"Broke."', "Broke"),
        ('{"message": "Broke."}', "Broke"),
        ('{"error": {"message": "Broke."}}', "Broke"),
        ("", "no cause"),
        ("{}", "no cause"),
        ("[DONE]", "DONE"),
    ],
)
def test_an_event_named_error_is_a_failure_whatever_its_data(wire, data, cause):
    assert not is_keep_alive("error", data)
    reader = wire.reader(None)
    with pytest.raises(FailedStreamError, match=cause):
        reader.feed_sse("error", data)
    with pytest.raises(FailedStreamError, match=cause):
        wire.reader(None).finish(reader.events)


@pytest.mark.parametrize("wire", STREAMS)
@pytest.mark.parametrize("data", ['{"type": "response.out', "[1]", "<html>", "[" * 100_000], ids=lambda data: data[:9])
def test_data_that_is_no_json_object_is_damage(wire, data):
    assert not is_keep_alive("message", data)
    with pytest.raises(StreamError, match="event 1: its data is not a JSON object"):
        wire.reader(None).feed_sse("message", data)
