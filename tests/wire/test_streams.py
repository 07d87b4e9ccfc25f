"""Reading streams in both formats, and converting items to Chat Completions messages."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from support import CALLER, P, R, answer, call, completion, kinds, message

from ptc_lab import IncompleteError, ParseError, StreamError, chat, parse_output, parse_stream, read, standin, to_input
from ptc_lab.standin import stream_events
from ptc_lab.teach.experiments import trial

STREAM = trial("order", stream=True).transcript[0]["events"]


def test_every_recorded_stream_gives_its_completed_output(shared, recorded):
    names = [str(path.relative_to(shared / "recordings")) for path in (shared / "recordings").rglob("*")]
    names = [name for name in names if name.endswith(("chunks.txt", "streaming.json"))]
    streams = [recorded(name) for name in names if "anthropic" not in name and "chat-" not in name]
    assert len(streams) >= 10
    for stream in streams:
        assert to_input(parse_stream(stream, on_event=lambda _: None)) == stream[-1]["response"]["output"]


def test_openai_event_objects_give_the_same_items():
    client, body = (
        standin.client(program="text(1)", seed=1),
        {"model": "m", "input": "x", "tools": [{"type": "programmatic_tool_calling"}]},
    )
    seen = list(client.responses.create(**body, stream=True))
    assert parse_stream(seen) == parse_output(seen[-1].response)
    assert parse_stream(seen)[1].code == "text(1)"


@pytest.mark.parametrize("length", range(len(STREAM)))
def test_a_stream_cut_anywhere_is_an_error(length):
    with pytest.raises(StreamError, match="cut off"):
        parse_stream(STREAM[:length])


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ({"type": "response.failed", "response": {"error": {"message": "Broke."}}}, "Broke"),
        ({"type": "error", "message": "Broke."}, "Broke"),
        ({"error": {"message": "Broke."}}, "Broke"),
        ({"type": "response.output_item.added"}, "event 4: a field is missing"),
        ({"type": "response.incomplete", "response": {"output": [R], "incomplete_details": {"reason": "max"}}}, "max"),
        ({"type": "response.completed", "response": {"output": []}}, "cut off"),
    ],
)
def test_a_stream_that_fails_is_an_error(last, cause):
    with pytest.raises(StreamError, match=cause):
        parse_stream([*STREAM[:3], last])


def test_two_responses_are_not_one_stream():
    with pytest.raises(StreamError, match="second response"):
        parse_stream(STREAM + STREAM)


def test_done_items_serve_where_the_last_event_has_no_output():
    items = parse_stream([*STREAM[:-1], {"type": "response.completed", "response": {"output": []}}])
    assert items[1].code == standin.SCENARIOS["order"].program


def test_progress_is_the_same_in_both_formats():
    for api in ("responses", "chat"):
        seen = []
        run = trial("order", api=api, callers=None, stream=True, on_event=seen.append)
        assert {step.kind for step in seen} == {
            "call_started",
            "arguments_delta",
            "text_delta",
            "item_done",
            "response_completed",
            "tool_finished",
        }
        assert "".join(step.delta for step in seen if step.kind == "text_delta") == run.text
        assert json.loads("".join(step.delta for step in seen if step.name == "place_order")) == {
            "sku": "bolt",
            "units": 40,
        }
        assert seen[-1].kind == "response_completed"


@given(st.text(max_size=20), st.text(max_size=20))
def test_any_responses_stream_gives_the_unstreamed_items(text, arguments):
    response = {"output": [R, call(arguments=arguments), message(text)]}
    assert parse_stream(stream_events.to_events(response)) == parse_output(response)


def chunk(finish=None, **delta):
    return {"id": "x", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


@given(
    st.data(),
    st.lists(st.dictionaries(st.text(max_size=2), st.sampled_from([{}, "{", 1]), max_size=2), min_size=1, max_size=3),
)
def test_however_a_chat_stream_is_cut_it_gives_the_unstreamed_result(data, arguments):
    def cut(text):
        points = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=4)))
        return [text[a:b] for a, b in zip([0, *points], [*points, len(text)], strict=True)]

    details = [{"type": "reasoning.text", "text": "a"}, {"type": "reasoning.encrypted", "data": "b"}]
    calls = [
        {
            "id": f"id {n}/é",
            "type": "function",
            "function": {"name": "f", "arguments": json.dumps(each)},
            "extra": {"sig": "s"},
        }
        for n, each in enumerate(arguments)
    ]
    whole = {"role": "assistant", "content": "Let me see.", "reasoning_details": details, "tool_calls": calls}
    lanes = [[{"content": each} for each in cut(whole["content"])], [{"reasoning_details": [each]} for each in details]]
    for index, each in enumerate(calls):
        text = each["function"]["arguments"]
        pieces = cut(text) + [text] * data.draw(st.booleans())  # some endpoints repeat the whole at the end
        first = {**each, "index": index, "function": {"name": "f", "arguments": None}}
        rest = [{"index": index, "id": None, "function": {"arguments": piece}} for piece in pieces]
        lanes.append([{"tool_calls": [fragment]} for fragment in (first, *rest)])
    chunks = []
    while lanes := [lane for lane in lanes if lane]:
        chunks.append(chunk(role="assistant", **lanes[data.draw(st.integers(0, len(lanes) - 1))].pop(0)))
    chunks += [
        {"choices": [{"index": 1, "delta": {"content": "other"}}]},
        chunk("stop", content=None),
        {"choices": [], "usage": {"n": 1}},
    ]
    assert chat.parse_stream(chunks) == chat.parse_output(whole)
    assert chat.to_messages(chat.parse_stream(chunks)) == [whole]


def test_chat_recordings_replay_as_their_clients_did(recorded, shared):
    folder = "lingua/chat-completions-tool-call/"
    body, expected = recorded(folder + "response.json"), recorded(folder + "followup-request.json")["messages"][1:]
    for form in (body, ChatCompletion.model_validate(body), ChatCompletion.model_validate(body).model_dump()):
        items = chat.parse_output(form)
        assert chat.to_messages([*items, items[1].result("71 degrees")]) == expected
    chunks = [ChatCompletionChunk.construct(**each) for each in recorded(folder + "response-streaming.json")]
    assert chat.parse_stream(chunks)[1].parsed_arguments == {"location": "San Francisco, CA"}
    first, second = read(next((shared / "recordings/pydantic-ai").rglob("*.yaml")))
    assert (
        chat.to_messages(chat.parse_stream(first["events"]))[0]["tool_calls"]
        == second["request"]["messages"][1]["tool_calls"]
    )


def test_chat_streams_that_stop_short_are_errors():
    with pytest.raises(StreamError, match="cut off"):
        chat.parse_stream([chunk(content="Hel")])
    with pytest.raises(IncompleteError, match="length"):
        chat.parse_stream([chunk("length", content="Hel")])


def test_done_ends_a_chat_stream_that_gives_no_finish_reason():
    assert chat.parse_stream([chunk(content="At "), chunk(content="six."), "[DONE]"])[0].text == "At six."
    for nothing in (["[DONE]"], [{"choices": []}, "[DONE]"]):
        with pytest.raises(StreamError, match="cut off"):
            chat.parse_stream(nothing)
    with pytest.raises(StreamError, match="cut off"):
        parse_stream([*STREAM[:-1], "[DONE]"])


def fragment(index, call_id, name, arguments):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


def calls_in(*fragments, on_event=None):
    chunks = [*(chunk(tool_calls=[fragment(*each)]) for each in fragments), chunk("tool_calls")]
    return [(each.call_id, each.name, each.arguments) for each in chat.parse_stream(chunks, on_event)[1:]]


@pytest.mark.parametrize(
    "fragments",
    [
        [(0, "a", "f", "[1]"), (0, "b", "f", "[2]")],
        [(0, "a", "f", "["), (0, None, None, "1]"), (0, "b", "f", "["), (0, "", "", "2]")],
        [(0, "a", "f", "["), (0, "b", "f", "["), (0, "a", None, "1]"), (0, "b", None, "2]")],
        [(None, "a", "f", "["), (None, None, None, "1]"), (None, "b", "f", "["), (None, None, None, "2]")],
        [(0, "a", "f", "["), (1, "b", "f", "["), (None, "a", None, "1]"), (None, "b", None, "2]")],
        [(None, "a", "f", "["), (0, None, None, "1]"), (1, "b", "f", "["), (None, None, None, "2]")],
        [(0, "a", "f", "["), (0, "x", None, "1]"), (1, "b", "f", "["), (1, "y", None, "2]")],
        [(0, None, "f", "["), (0, "a", None, "1]"), (0, "b", None, ""), (0, None, "f", "[2]")],
        [(1, "b", "f", "[2]"), (0, "a", "f", "[1]")],
    ],
    ids=["one index", "pieces", "interleaved", "no index", "id only", "mixed", "fresh ids", "late id", "reversed"],
)
def test_chat_calls_are_told_apart_however_an_endpoint_marks_them(fragments):
    steps = []
    assert calls_in(*fragments, on_event=steps.append) == [("a", "f", "[1]"), ("b", "f", "[2]")]
    assert [step.kind for step in steps].count("call_started") == 2


def test_calls_that_share_an_id_or_their_arguments_stay_two():
    assert len(calls_in((0, "a", "f", "{}"), (1, "a", "f", "{}"))) == 2
    assert len(calls_in((0, "a", "f", "{}"), (0, "a", "g", "{}"))) == 2
    assert len(calls_in((0, "a", "f", "{}"), (0, "b", "f", "{}"))) == 2


def test_only_a_copy_of_the_whole_arguments_is_a_repeat():
    spaced, compact = json.dumps({"a": ["é", {}]}, indent=4), '{"a":["é",{}]}'
    assert calls_in((0, "a", "f", spaced), (0, None, None, compact)) == [("a", "f", spaced)]
    pieces = ['{"a":[', *["{}", ","] * 40, "{}", "]}"]
    assert calls_in(*((0, "a", "f", piece) for piece in pieces)) == [("a", "f", "".join(pieces))]


@pytest.mark.parametrize(("name", "ids"), [("chunks-without-index", ["a"]), ("two-calls-one-index", ["a", "b"])])
def test_the_chat_cases_give_their_calls(shared, name, ids):
    calls = chat.parse_stream(json.loads((shared / "cases" / f"{name}.json").read_bytes()))[1:]
    assert [each.call_id for each in calls] == ids
    assert calls[-1].parsed_arguments == {"port": "Cork"}


def test_reading_chunks_leaves_them_as_they_were():
    chunks = [chunk(content="a", reasoning_details=[{"n": n}], audio={"data": "b"}) for n in range(3)]
    before = json.dumps(chunks)
    (reply,) = chat.to_messages(chat.parse_stream([*chunks, chunk("stop", content="", audio=None)]))
    assert (reply["content"], reply["audio"], len(reply["reasoning_details"])) == ("aaa", {"data": "bbb"}, 3)
    assert json.dumps(chunks) == before


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (chunk(content=["b"]), "event 2: a field"),
        (chunk(tool_calls=[fragment(0, "a", "f", {"x": 1})]), "event 2: a field"),
        (chunk(tool_calls=[fragment("first", "a", "f", "")]), "event 2: a field"),
        ({"type": "error", "message": "Broke."}, "event 2: the stream failed: Broke"),
    ],
)
def test_a_bad_chunk_names_the_place(bad, cause):
    with pytest.raises(StreamError, match=cause):
        chat.parse_stream([chunk(content="a"), bad, chunk("stop")])


def test_tool_messages_follow_in_call_order():
    items = chat.parse_output(completion("fg"))
    parts = [{"type": "input_text", "text": "b"}]
    messages = chat.to_messages([*items, items[2].result(parts), items[1].result("a")])
    assert [(each["tool_call_id"], each["content"]) for each in messages[1:]] == [
        ("c0", "a"),
        ("c1", [{"type": "text", "text": "b"}]),
    ]
    assert chat.to_messages([items[1].result("a")]) == messages[1:2]


def test_responses_items_become_chat_messages():
    messages = chat.to_messages(parse_output([message("Hi.", phase="commentary"), call(1), answer(1), call(2)]))
    assert [each["role"] for each in messages] == ["assistant", "tool", "assistant"]
    assert list(messages[0]) == ["role", "content", "tool_calls"]


def test_a_custom_chat_call_goes_back_as_it_came():
    whole = {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c", "type": "custom", "custom": {"name": "n", "input": "x"}}],
    }
    assert chat.to_messages(chat.parse_stream([chunk("stop", tool_calls=[whole["tool_calls"][0] | {"index": 0}])])) == [
        whole
    ]


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (P, "no Programmatic"),
        (call(caller=CALLER), "no Programmatic"),
        (R, "no place"),
        (answer(output=[{"type": "input_image", "file_id": "f"}]), "text only"),
    ],
)
def test_chat_never_drops_in_silence(item, cause):
    with pytest.raises(ParseError, match=cause):
        chat.to_messages(parse_output([item]))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"choices": []}, "not a completion"),
        ({"error": {"message": "No."}}, "API error"),
        (completion(tool_calls="x"), "expected a list"),
        (completion(tool_calls=[{}]), r"tool_calls\[0\]: a call needs"),
        (completion(tool_calls=[{"id": "c", "function": {"arguments": ""}}]), r"tool_calls\[0\].name"),
    ],
)
def test_a_bad_completion_names_the_place(body, cause):
    with pytest.raises(ParseError, match=cause):
        chat.parse_output(body)


def test_an_index_may_be_written_as_text():
    chunks = [{"choices": [{"index": n, "delta": {"content": n}, "finish_reason": "stop"}]} for n in "01"]
    assert chat.parse_stream(chunks)[0].text == "0"


def test_a_chat_call_that_comes_only_in_the_closing_message_is_kept():
    closing = completion(["f"])["choices"][0]
    chunks = [chunk(content="On it."), {"id": "x", "choices": [closing]}]
    assert kinds(to_input(chat.parse_stream(chunks)))[1] == "function_call"


def test_arguments_that_come_only_in_their_done_event_are_kept():
    bare = call(arguments="")
    events = [
        {"type": "response.output_item.added", "output_index": 0, "item": bare},
        {"type": "response.function_call_arguments.done", "output_index": 0, "arguments": '{"folder":"spam"}'},
        {"type": "response.output_item.done", "output_index": 0, "item": bare},
        {"type": "response.completed", "response": {"output": [bare]}},
    ]
    assert parse_stream(events)[0].arguments == '{"folder":"spam"}'
