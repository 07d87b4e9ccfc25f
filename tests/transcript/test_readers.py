"""Reading transcripts, cassettes, HAR files and loose bodies, whole or damaged."""

import base64
import gc
import gzip
import json
import random
import zlib

import httpx2
import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support import USER, P, R, answer, call, lines, message, sse, without_times
from support.bodies import body

from ptc_lab import ParseError, read, recording
from ptc_lab.cli import main
from ptc_lab.teach.experiments import drop_program, trial
from ptc_lab.transcript import Source, http_archives
from ptc_lab.transcript.bodies import exchange_from_http
from ptc_lab.transcript.read import iter_exchanges, read_bytes, read_response

RUN = list(trial("order", drop_program).transcript)
STREAMED = list(trial("order", drop_program, stream=True).transcript)
CHAT = list(trial("order", api="chat", callers=None, stream=True).transcript)
URL, SECRET = "https://127.0.0.1/v1/responses?x=1", "Bearer hunter2"
HEADERS = {"authorization": [SECRET]}
BOMB = "interactions:\n- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def sent(exchange):
    return json.dumps(exchange["request"])


def b64(text):
    return base64.b64encode(text.encode()).decode()


def cassette(run, pack=lambda data: data.decode()):
    def interaction(each, uri=URL):
        return {
            "request": {"method": "POST", "uri": uri, "body": sent(each), "headers": HEADERS},
            "response": {"status": {"code": 200}, "body": {"string": pack(body(each).encode())}},
        }

    return yaml.safe_dump({"interactions": [interaction(run[0], "https://127.0.0.1/traces"), *map(interaction, run)]})


def entry(each, text=None, status=200, method="POST", url=URL):
    request = {"method": method, "url": url, "postData": {"text": sent(each)}, "headers": [{"value": SECRET}]}
    content = {"text": b64(body(each) if text is None else text), "encoding": "base64"}
    return {"request": request, "response": {"status": status, "content": content}}


def har(*listed):
    return json.dumps({"log": {"entries": listed}})


def ruby(run, wrap):
    def interaction(each):
        request = {"method": "post", "uri": URL, "body": wrap(sent(each)), "headers": HEADERS}
        return {"request": request, "response": {"status": {"code": 200}, "body": wrap(body(each))}}

    return yaml.safe_dump({"http_interactions": list(map(interaction, run))}).replace("!!binary", "!binary")


def go_vcr(each):
    request = {"method": "POST", "url": URL, "body": sent(each)}
    return {"request": request, "response": {"status": "200 OK", "code": 200, "body": body(each)}}


def httpmock(each):
    when = {"method": "POST", "path": "/v1/responses", "body": sent(each)}
    return {"when": when, "then": {"status": 200, "body": body(each)}}


def azure(each, ends):
    request = {"RequestUri": URL, "RequestMethod": "POST", "RequestBody": each["request"], "RequestHeaders": HEADERS}
    response = body(each).splitlines(ends) if "events" in each else each["response"]
    return {**request, "StatusCode": 200, "ResponseBody": response}


def separate_bodies(run):
    return [one for each in run for one in (each["request"], *each.get("events", [each["response"]]))]


def from_texts(*texts, **named):
    files = [(f"in{number}", text) for number, text in enumerate(texts)] + list(named.items())
    return read_bytes((name, text.encode() if isinstance(text, str) else text) for name, text in files)


FORMS = {
    "transcript": lambda run: [lines(run)],
    "jq": lambda run: ["".join(json.dumps(each, indent=2) + "\n" for each in run)],
    "cat": lambda run: ["".join(map(json.dumps, run))],
    "indented lines": lambda run: ["".join(f"\n  {json.dumps(each)}\n" for each in run)],
    "json list": lambda run: [json.dumps(run, indent=2)],
    "unindented list": lambda run: [json.dumps(run, indent=0)],
    "cassette": lambda run: [cassette(run)],
    "gzip cassette": lambda run: [cassette(run, gzip.compress)],
    "deflate cassette": lambda run: [cassette(run, zlib.compress)],
    "tagged cassette": lambda run: [cassette(run).replace("method: POST", "method: !!python/unicode POST")],
    "har": lambda run: [har(*map(entry, run))],
    "ruby": lambda run: [ruby(run, lambda text: {"encoding": "UTF-8", "string": text})],
    "ruby base64": lambda run: [ruby(run, lambda text: {"encoding": "ASCII-8BIT", "base64_string": b64(text)})],
    "ruby binary": lambda run: [ruby(run, lambda text: {"string": gzip.compress(text.encode())})],
    "go-vcr": lambda run: [yaml.safe_dump({"version": 2, "interactions": list(map(go_vcr, run))})],
    "httpmock": lambda run: [yaml.safe_dump_all(map(httpmock, run)) + "---\n"],
    "azure": lambda run: [json.dumps({"Entries": [azure(each, True) for each in run]}, indent=2)],
    "azure bare lines": lambda run: [json.dumps({"Entries": [azure(each, False) for each in run]})],
    "loose": lambda run: [text for each in run for text in (json.dumps(each["request"], indent=1), body(each))],
    "one file of bodies": lambda run: [lines(separate_bodies(run))],
}


@pytest.mark.parametrize("run", [RUN, STREAMED, CHAT], ids=["plain", "streamed", "chat"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_same_transcript(tmp_path, form, run):
    texts = FORMS[form](run)
    paths = [tmp_path / str(number) for number in range(len(texts))]
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r"), ("utf-16", "\r\n"), ("utf-32", "\n")):
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding=encoding, newline=newline)
        assert read(*paths) == run


def test_sources_count_within_each_file_and_loose_bodies_together():
    loose = {"q1": sent(RUN[0]), "a1": body(RUN[0]), "q2": sent(RUN[1])}
    assert from_texts(lines(RUN[:2]), lines(separate_bodies(RUN[:2])), **loose).sources == [
        *(Source(name, number) for name in ("in0", "in1") for number in (1, 2)),
        Source("q1", 1, loose=True),
        Source("q2", 2, loose=True),
    ]
    assert from_texts(sent(RUN[0])).sources == [Source("in0", 1)]


def test_a_transcript_is_parsed_as_it_is_asked_for_with_the_collector_on():
    found = iter_exchanges([("in", (lines(RUN) + "[" * 500).encode())])
    assert [next(found)[1] for _ in RUN[1:]] == RUN[:-1]
    assert gc.isenabled()
    with pytest.raises(ParseError, match="nested deeper"):
        list(found)


def test_every_recording_is_read_whole(shared):
    paths = [path for folder in ("recordings", "captures", "cases") for path in (shared / folder).rglob("*.*")]
    paths = [path for path in paths if path.suffix not in (".md", ".log") and "anthropic" not in path.name]
    assert len(paths) > 100
    for path in paths:
        assert not [each["damage"] for each in read(path) if "damage" in each]


@pytest.mark.parametrize(
    ("pattern", "statuses"),
    [
        *((f"recordings/{name}/*.y*ml", [200, 200]) for name in ("fantasy", "rig", "ruby-llm")),
        ("recordings/openai-dotnet/*/*.json", [200, 200]),
        ("recordings/agentic-api/*/*.yaml", [400]),
        ("recordings/opencode/*/continues*", [200, 200]),
        ("recordings/opencode/*/previous*", [200, 400]),
        ("recordings/lingua/error-bad-program-id/*.json", [400]),
        ("cases/done-without-finish-reason.yaml", [200]),
        ("cases/request-body-is-a-mapping.yaml", [200]),
    ],
)
def test_other_tools_recordings_give_their_exchanges(shared, pattern, statuses):
    transcript = read(*sorted(shared.glob(pattern)))
    assert [each.get("status", 200) for each in transcript] == statuses
    for each in transcript:
        assert each["request"]["model"] and bool(each["response"].get("error")) == ("status" in each)


def test_recordings_that_cannot_be_used_say_why(shared):
    with pytest.raises(ParseError, match="Anthropic"):
        read(*shared.glob("recordings/vercel-ai/anthropic-ptc/*"))
    with pytest.raises(ParseError, match=r"no bodies.*recording\("):
        read(shared / "captures/openai-3.77.0.debug.log")


@pytest.mark.parametrize("text", ["Error: 400 No.", "Error code: 400 - No.", "400 No."])
def test_a_printed_error_gives_its_status(text):
    (found,) = from_texts(json.dumps({"error": text}))
    assert (found["status"], found["response"]) == (400, {"error": {"message": "No."}})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"output":\n[,]}', "line 2, column 2: broken JSON"),
        ('{"name": "x"}', "neither a request nor a response"),
        ('{"log": "x"}', "neither a request nor a response"),
        ("", "empty"),
        ("hello", "not JSON"),
        ("[INFO] started", "not JSON"),
        ('```json\n{\n  "Entries": []\n}\n```', "not JSON"),
        ("[" * 5000, "nested deeper than 200"),
        ('[\n{"input": "x"},\n{"out', "line 3"),
        ('{"request": {"inp', "line 1, column 17"),
        ('{"input": "é"}'.encode("latin-1"), "save the file as UTF-8"),
        (gzip.compress(b"{}", mtime=0), "gzip file"),
        (b"PK\x03\x04", "zip file"),
        ('data: {"ty', "broken JSON"),
        (har(), "no Responses or Chat"),
        (har({"request": {}}), "entry 1: `request.method` is missing"),
        (har(entry(RUN[0]), entry(RUN[0], "[" * 300)), "entry 2, response, line 1, column 202: nested deeper"),
        ("interactions: [", "broken YAML"),
        ("Response(id='resp_1', output=[])", "what Python prints"),
        ("[ResponseReasoningItem(id='rs_1')]", "what Python prints"),
        ("{'output': []}", "what Python prints"),
        ("interactions: !!int x", "broken YAML"),
        ("interactions: " + "[" * 5000, "nest"),
        ("interactions: &a [*a]", "aliases"),
        (BOMB, "aliases"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_with_nothing_readable_is_refused_with_place_and_cause(text, cause):
    with pytest.raises(ParseError, match=f"^in1.*{cause}"):
        from_texts(lines(RUN), text)


def test_a_status_may_be_written_with_a_point():
    assert from_texts(har(entry(RUN[0], status=200.0)), lines([RUN[1] | {"status": 200.0}])) == RUN[:2]


def test_a_folder_or_a_missing_file_says_so(tmp_path):
    with pytest.raises(ParseError, match="this is a folder"):
        read(tmp_path)
    with pytest.raises(ParseError, match="absent: No such file"):
        read(tmp_path / "absent")


def test_a_compressed_body_may_not_expand_past_the_limit(monkeypatch):
    monkeypatch.setattr(http_archives, "MAX_BYTES", 100_000)
    with pytest.raises(ParseError, match="entry 3, response: compressed bodies expand"):
        from_texts(cassette(RUN, lambda data: gzip.compress(data + b" " * 60_000)))


def test_half_an_emoji_reads_as_the_replacement_character():
    assert from_texts(r'{"input": "\ud83d\ude00 \ud83d \\ud83d"}')[0]["request"]["input"] == "😀 \ufffd \\ud83d"


@pytest.mark.parametrize("indent", [None, 2])
def test_a_line_cut_anywhere_costs_that_exchange_only(indent):
    whole = {"request": {"input": "é😀"}, "response": {"output": [message("é")]}}
    line = json.dumps(whole, ensure_ascii=False, indent=indent).encode()
    for length in range(1, len(line)):
        for position in range(3):
            found = from_texts(b"\n".join(line[:length] if each == position else line for each in range(3)))
            cut = found.pop(position)
            assert found == [whole, whole]
            assert cut["response"] is None and cut["damage"].startswith("in0, line ")
            assert cut["request"] == (whole["request"] if b"}" in line[:length] else None)


@pytest.mark.parametrize("junk", ['{"name": 1}', '{"request": {}, "status": "ok"}', "Traceback", 'put": []}}'])
def test_a_stray_line_costs_nothing_else(junk):
    for position in range(3):
        found = from_texts(lines(RUN[:position]) + junk + "\n" + lines(RUN[position:]))
        assert found.pop(position)["damage"].startswith(f"in0, line {position + 1}")
        assert found == RUN


@pytest.mark.parametrize(
    ("bad", "cause", "request_kept"),
    [
        ({}, "`request.method` is missing", False),
        (None, "`request.method` is missing", False),
        ({"request": {"method": "POST", "url": "http://[127.0.0.1/responses"}}, "URL is malformed", False),
        ({"request": {"method": "POST", "url": URL}}, "request: the body is empty", False),
        ({"request": entry(RUN[0])["request"]}, "`response.status` is missing", True),
        (entry(RUN[0], "", status=0), "no response was recorded", True),
        (entry(RUN[0], ""), "response: the body is empty", True),
        (entry(RUN[0], "<html>"), "broken JSON", True),
        (entry(RUN[0], "[]"), "not a JSON object", True),
        (entry(RUN[0], "x is no deflate"), "compressed body is broken", True),
        (entry(RUN[0], sse(STREAMED[0]["events"][:3])), "cut off after 3 events", True),
    ],
)
def test_a_bad_entry_costs_that_exchange_only(bad, cause, request_kept):
    first, damaged, last = from_texts(har(entry(RUN[0]), bad, entry(RUN[1])))
    assert [first, last] == RUN[:2]
    assert damaged["damage"].startswith("in0, entry 2") and cause in damaged["damage"]
    assert (damaged["request"], damaged["response"]) == (RUN[0]["request"] if request_kept else None, None)


@pytest.mark.parametrize("run", [STREAMED, CHAT], ids=["responses", "chat"])
@pytest.mark.parametrize("write", [sse, lines])
def test_a_cut_stream_among_others_keeps_its_events(run, write):
    events = run[0]["events"]
    for tail in ("", write(events[2:3])[:20] + "\n"):
        cut, whole = from_texts(write(events[:2]) + tail + write(run[1]["events"]))
        assert (cut["response"], cut["events"], "cut off" in cut["damage"]) == (None, events[:2], True)
        assert whole == run[1] | {"request": None}


def test_a_stream_that_the_server_failed_is_not_damage():
    events = [*STREAMED[0]["events"][:2], {"type": "error", "message": "Broke."}]
    for found in (exchange_from_http(None, sse(events), 200, "response"), *from_texts(lines(events))):
        assert "Broke." in found["response"]["error"]["message"] and "damage" not in found


@pytest.mark.parametrize("cause", ["the stream was cut off after 1 events", "the body was cut off or unreadable: x"])
def test_what_the_first_release_stored_as_an_error_is_damage(cause, tmp_path):
    kept = {"request": {"input": "x"}, "events": STREAMED[0]["events"][:1]}
    found = from_texts(lines([kept | {"response": {"error": {"message": cause}}}]))
    assert found == [kept | {"response": None, "damage": f"in0: {cause}"}]
    found.save(tmp_path / "again")
    assert read(tmp_path / "again") == found


def test_an_http_body_never_raises():
    assert "nested deeper" in exchange_from_http({}, "[" * 300, 200, "response")["damage"]
    assert exchange_from_http({}, "{oops", 502, "response")["response"] == {"error": {"message": "{oops"}}


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: ": hello\n\nretry: 5\n\ndata\n\n" + text.replace("\n\n", "\n: ping\nid: 1\n\n"),
        lambda text: text.replace("data: ", "data:"),
        lambda text: text.replace(', "choices"', ',\nevent: chunk\ndata: "choices"'),
        lambda text: text.rstrip(),
        lambda text: text.replace("\n\n", "\n") + "data: [DONE]",
        lambda text: text + "data: [DO",
    ],
    ids=["bom", "cr", "crlf", "comments", "no space", "multi-line", "trimmed", "no blank lines", "cut after the end"],
)
def test_server_sent_events_are_read_however_they_are_written(rewrite):
    text = rewrite(body(CHAT[0]))
    assert exchange_from_http(CHAT[0]["request"], text, 200, "response") == CHAT[0]
    assert from_texts(text)[0] == CHAT[0] | {"request": None}


def test_done_makes_a_chat_stream_whole_and_parts_it_from_the_next():
    chunks = [{"choices": [{"delta": {"content": "a\u2028b"}}]}]
    for text, done in ((sse(chunks), "data: [DONE]\n\n"), (lines(chunks), "[DONE]\n")):
        whole, cut = from_texts(text + done + text)
        assert whole["response"]["choices"][0]["message"]["content"] == "a\u2028b"
        assert whole["events"] == chunks and "cut off" in cut["damage"]


def test_a_redirect_is_skipped_only_if_it_was_followed():
    found = from_texts(har(entry(RUN[0], "", 307), entry(RUN[0], "", 308), entry(RUN[0]), entry(RUN[1], "", 301)))
    assert found[0] == RUN[0] and [each.get("status") for each in found] == [None, 301]


def test_of_a_background_runs_polls_only_the_finished_one_counts():
    def poll(response, path="resp_1", status=200):
        return entry(RUN[0], json.dumps(response), status, "GET", f"https://127.0.0.1/v1/responses/{path}")

    queued, done = ({"id": "resp_1", "status": status, "output": []} for status in ("queued", "completed"))
    others = poll({"data": []}, "resp_1/input_items"), poll({"error": "No."}, status=404)
    found = from_texts(har(entry(RUN[0], json.dumps(queued)), poll(queued), *others, poll(done)))
    assert found == [{"request": RUN[0]["request"], "response": queued}, {"request": None, "response": done}]


def conversation(length):
    run, history = [], [USER]
    for number in range(length):
        run.append({"request": {"input": history}, "response": {"output": [call(number)]}})
        history = [*history, call(number), answer(number)]
    return run


def saved(run, names):
    """A run's bodies under those names, in the order of a shell's `*`."""
    return dict(sorted(zip(names, map(json.dumps, separate_bodies(run)), strict=False)))


@pytest.mark.parametrize(
    "names",
    [
        ("request{n}.json", "response{n}.json"),
        ("{n}-request.json", "{n}-response.json"),
        ("turn{n}Req.json", "turn{n}Res.json"),
        ("{n}/request.json", "{n}/response.json"),
        ("requests/{n}.json", "responses/{n}.json"),
        ("{odd}.json", "{even}.json"),
        ("request-{odd}.json", "response-{even}.json"),
    ],
)
@pytest.mark.parametrize("count", [4, 11, 23, 24])
def test_numbered_bodies_in_name_order_are_paired_and_ordered(names, count):
    run = conversation((count + 1) // 2)
    every = [name.format(n=n, odd=2 * n - 1, even=2 * n) for n in range(1, len(run) + 1) for name in names]
    found = from_texts(**saved(run, every[:count]))
    run[-1]["response"] = None if count % 2 else run[-1]["response"]
    assert found == run
    assert [source.file for source in found.sources] == every[:count:2]


def test_the_documented_order_is_trusted_whatever_the_names():
    run = conversation(3)
    named = dict(zip(["z", "response9", "request1", "b", "a"], map(json.dumps, separate_bodies(run)), strict=False))
    assert from_texts(**named) == [*run[:2], run[2] | {"response": None}]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("a-req a-res c-req c-res b-req b-res", "b-req: this request continues c-req"),
        ("start-req start-res next-req", "next-req: judging by the file names, this request has no response"),
        ("ask1 tell1 ask2 tell2", "ask2: neither the order nor the names"),
        ("req-ab res-ef req-ed res-ac", "neither the order nor the names"),
        (
            "request error followup-request",
            "cannot tell whether this is the response to request or to followup-request",
        ),
        ("request response followup-request error", r"2 responses \(error, response\)"),
    ],
)
def test_bodies_whose_names_mislead_are_refused(names, cause):
    with pytest.raises(ParseError, match=f"{cause}.*request, response, request"):
        from_texts(**saved(conversation(3), names.split()))


def test_all_requests_and_then_all_responses_are_refused():
    requests, responses = (lines(each[side] for each in RUN) for side in ("request", "response"))
    for texts in ([requests, responses], [requests + responses]):
        with pytest.raises(ParseError, match="cannot tell whether this is the response to in0, line 1"):
            from_texts(*texts)


def test_linguas_folders_are_ordered_or_refused(shared):
    paths = sorted((shared / "recordings/lingua/ptc-ok").glob("*.json"))
    with pytest.raises(ParseError, match="this request has 2 responses"):
        read(*paths)
    found = read(*(path for path in paths if "streaming" not in path.name))
    assert [each["response"]["output"][-1]["type"] for each in found] == ["function_call", "message"]


def test_the_response_of_a_file_is_the_first_with_a_program():
    assert read_response("in", lines([{"output": [R]}, [R, P]]).encode()) == {"output": [R, P]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"input": "x"}', "a request, not a response"),
        ('{"error": {"message": "Bad key sk-abcdefghijk"}}', r"an error, not a response: Bad key sk-\[hidden\]"),
        (body(CHAT[0]), "Chat Completions response"),
        (sse(STREAMED[0]["events"][:-1]), "cut off"),
        (lines([{"request": {}, "response": None, "damage": "it broke"}]), "it broke"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_with_no_usable_response_says_why(text, cause):
    with pytest.raises(ParseError, match=f"^in.*{cause}"):
        read_response("in", text.encode())


def spoiled(value, dice):
    if dice.random() < 0.03:
        return dice.choice([None, 0, 1.5, True, "", "x", [], [None], {}, {"type": []}, [[{}]]])
    if isinstance(value, dict):
        return {key: spoiled(each, dice) for key, each in value.items() if dice.random() > 0.02}
    return [spoiled(each, dice) for each in value] if isinstance(value, list) else value


SMALL = [*conversation(2), {"request": {"input": "x"}, "response": None, "events": STREAMED[0]["events"]}, CHAT[0]]
DOCUMENTS = [
    SMALL,
    separate_bodies(SMALL),
    json.loads(har(*map(entry, SMALL))),
    {"Entries": [azure(e, True) for e in SMALL]},
]


@given(st.integers())
def test_whatever_is_wrong_with_a_file_it_is_read_or_refused(seed):
    dice = random.Random(seed)
    texts = [json.dumps(spoiled(each, dice)) for each in DOCUMENTS]
    start = dice.randrange(len(texts[0]))
    loose = [json.dumps(spoiled(each, dice)) for each in separate_bodies(conversation(3))]
    for files in (*zip(texts), [lines(SMALL)[:start] + lines(SMALL)[start + 9 :]], loose):
        try:
            found = from_texts(*files)
        except ParseError as error:
            assert str(error).startswith("in")
        else:
            assert all(isinstance(each[side], dict | None) for each in found for side in ("request", "response"))
            assert "hunter2" not in json.dumps(found)


@pytest.mark.parametrize("run", [RUN, STREAMED], ids=["plain", "streamed"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("marker", [{"encoding": "base64"}, {"encoding": "hex"}, {"_isBinary": True}], ids=str)
def test_a_polly_body_in_chunks_is_read_whole(run, pack, marker):
    data = pack(body(run[0]).encode())
    chunks = []
    for chunk in (data[:31], data[31:50], data[50:]):
        chunks.append(base64.b64encode(chunk).decode() if "base64" in marker.values() else chunk.hex())
    polly = entry(run[0])
    polly["response"]["content"] = {"text": json.dumps(chunks), **marker}
    assert from_texts(har(polly)) == run[:1]


def test_entries_that_are_skipped_are_counted_and_are_no_finding(tmp_path):
    others = [
        entry(RUN[0], url="http://127.0.0.1/v1/embeddings"),
        entry(RUN[0], method="GET", url="http://127.0.0.1/v1/models"),
        entry(RUN[0], '{"status": "queued"}', method="GET", url="http://127.0.0.1/v1/responses/resp_1"),
        entry(RUN[0], "", status=307),
    ]
    path = tmp_path / "run.har"
    path.write_text(har(*others, *map(entry, RUN)))
    transcript = read(path)
    assert transcript == RUN
    assert transcript.notes == [
        f"{path}: skipped 2 entries for routes other than Responses and Chat Completions.",
        f"{path}: skipped 1 entry that fetched a stored response but did not get a finished one.",
        f"{path}: skipped 1 entry with a redirect that was followed.",
    ]

    def printed(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments)]).output

    assert json.loads(printed("check", path, "--json"))["notes"] == transcript.notes
    assert transcript.notes[0] in printed("compare", path)
    assert transcript.notes[0] in printed("check", path, "--html", tmp_path / "report.html")
    assert "skipped 2 entries" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(ParseError, match=r"no Responses or Chat.*skipped 2 entries"):
        from_texts(har(*others[:2]))


@pytest.mark.parametrize(
    ("method", "route", "status", "text", "cause"),
    [
        ("POST", "/v1/messages", 200, "{}", "Anthropic's Messages"),
        ("POST", "/v1beta/models/m:generateContent", 200, "{}", "another model API"),
        ("POST", "/gateway/ask", 200, '{"answer": "Hi."}', "another model API"),
        ("GET", "/v1/responses", 101, "", "a WebSocket"),
        ("GET", "/v1/responses/resp_1", 200, '{"status": "comp', "broken JSON"),
    ],
)
def test_an_entry_that_may_be_a_model_call_is_damage(method, route, status, text, cause):
    other = entry(RUN[0], text, status, method, f"http://127.0.0.1{route}")
    whole, damaged = from_texts(har(entry(RUN[0]), other))
    assert whole == RUN[0]
    assert damaged["damage"].startswith("in0, entry 2") and cause in damaged["damage"]
    with pytest.raises(ParseError, match=cause):
        from_texts(har(other))


def test_a_call_to_a_gateways_own_route_is_read():
    assert from_texts(har(entry(RUN[0], url="http://127.0.0.1/serving/m/invocations"))) == RUN[:1]


ROLLOUT = [{"timestamp": "t", "type": "session_meta", "payload": {"id": "1"}}]
LITELLM_LOG = {"call_type": "acompletion", "response_cost": 0.1, "messages": [USER], "response": {"choices": []}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps({"type": "message", "content": [], "stop_reason": "end_turn"}), "Anthropic.*recording"),
        (json.dumps({"system": "Be brief.", "messages": [USER]}), "Anthropic"),
        (json.dumps({"messages": [USER], "tools": [{"name": "f", "input_schema": {}}]}), "Anthropic"),
        (sse([{"type": "ping"}, {"type": "message_start"}]), "Anthropic"),
        (lines([{"type": "user", "sessionId": "1", "parentUuid": None}]), "Claude Code"),
        (lines(ROLLOUT), "Codex rollout.*--record"),
        (json.dumps(ROLLOUT), "Codex rollout"),
        (b"40:9:websocket;0:~8:response;4:\xff\xfe\x00\x01,", "mitmproxy dump.*hardump"),
        (json.dumps(LITELLM_LOG), "LiteLLM log.*recording"),
        (json.dumps([LITELLM_LOG, LITELLM_LOG]), "LiteLLM log"),
        ("10:00:00 - LiteLLM:DEBUG: starting\nopenai._base_client: sending", "LiteLLM log"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_of_another_kind_is_named_with_the_way_to_one_that_is_read(text, cause):
    with pytest.raises(ParseError, match=f"^in0.*this is .*{cause}"):
        from_texts(text)


@pytest.mark.parametrize("run", [STREAMED, CHAT], ids=["responses", "chat"])
@pytest.mark.parametrize(
    "keep_alive",
    [
        *("data: ping\n\n", "event: ping\ndata: still here\n\n", 'event: keepalive\ndata: {"at": 1}\n\n'),
        *('data: {"type": "ping"}\n\n', "data: {}\n\n", "data: 1790000000\n\n", "data: : waiting\n\n", ": waiting\n\n"),
    ],
)
def test_keep_alives_are_never_damage(run, keep_alive):
    text = keep_alive + body(run[0]).replace("\n\n", "\n\n" + keep_alive)
    assert exchange_from_http(run[0]["request"], text, 200, "response") == run[0]
    for saved in (text, text.replace("\n\n", "\n")):
        assert from_texts(saved) == [run[0] | {"request": None}]


@pytest.mark.parametrize("write", [lines, json.dumps])
def test_keep_alives_among_saved_events_are_skipped(write):
    first, *rest = STREAMED[0]["events"]
    events = [{"type": "ping"}, first, {}, *rest, {"type": "keepalive"}]
    assert from_texts(write(events)) == [STREAMED[0] | {"request": None}]


def test_an_event_named_error_fails_the_stream():
    text = sse(STREAMED[0]["events"][:2]) + "event: error\ndata: Overloaded.\n\n"
    for found in (exchange_from_http(None, text, 200, "response"), *from_texts(text)):
        assert "Overloaded." in found["response"]["error"]["message"] and "damage" not in found


@pytest.mark.parametrize("before", ["", "\n\n", ": PROCESSING\n\n: PROCESSING\n\n"])
def test_plain_json_in_answer_to_a_streamed_request_is_recorded_and_read(before, tmp_path):
    expected = {"request": RUN[0]["request"] | {"stream": True}, "response": RUN[0]["response"]}
    text = before + json.dumps(expected["response"], indent=2)
    endpoint = httpx2.MockTransport(lambda request: httpx2.Response(200, text=text))
    with recording(tmp_path / "run.jsonl", transport=endpoint) as client:
        client.post("http://127.0.0.1/v1/responses", json=expected["request"])
    assert without_times(read(tmp_path / "run.jsonl")) == [expected]
    assert from_texts(har(entry(expected, text))) == [expected]
