import base64
import gzip
import json
import zlib

import pytest
import yaml
from support import CALLER, USER, P, R, call, message, sse

from ptc_lab import ParseError, read
from ptc_lab.teach.experiments import drop_program, trial
from ptc_lab.transcript import archives

RUN = trial("order", drop_program).transcript
STREAMED = trial("order", drop_program, stream=True).transcript
URL, SECRET = "https://api.example/v1/responses?x=1", "Bearer hunter2"


def body(exchange):
    return sse(exchange["events"]) if "events" in exchange else json.dumps(exchange["response"])


def cassette(run, pack=lambda data: data.decode()):
    def interaction(each, uri=URL):
        request = {
            "method": "POST",
            "uri": uri,
            "body": json.dumps(each["request"]),
            "headers": {"authorization": [SECRET]},
        }
        return {
            "request": request,
            "response": {"status": {"code": 200}, "body": {"string": pack(body(each).encode())}},
        }

    return yaml.safe_dump({"interactions": [interaction(run[0], "https://api.example/traces"), *map(interaction, run)]})


def har(run):
    def entry(each):
        request = {
            "method": "POST",
            "url": URL,
            "postData": {"text": json.dumps(each["request"])},
            "headers": [{"value": SECRET}],
        }
        content = {"text": base64.b64encode(body(each).encode()).decode(), "encoding": "base64"}
        return {"request": request, "response": {"status": 200, "content": content}}

    return json.dumps({"log": {"entries": list(map(entry, run))}})


def lines(values):
    return "".join(json.dumps(each) + "\n" for each in values)


FORMS = {
    "transcript": lambda run: [lines(run)],
    "json list": lambda run: [json.dumps(run, indent=2)],
    "cassette": lambda run: [cassette(run)],
    "gzip cassette": lambda run: [cassette(run, gzip.compress)],
    "deflate cassette": lambda run: [cassette(run, zlib.compress)],
    "har": lambda run: [har(run)],
    "loose": lambda run: [text for each in run for text in (json.dumps(each["request"], indent=1), body(each))],
    "one file of bodies": lambda run: [
        lines(one for each in run for one in (each["request"], *each.get("events", [each["response"]])))
    ],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("run", [RUN, STREAMED], ids=["plain", "streamed"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_same_transcript(tmp_path, form, run, encoding):
    texts = FORMS[form](run)
    paths = [tmp_path / str(number) for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, encoding=encoding, newline="\r\n")
    assert read(*paths) == run


def test_compare_shows_the_recorded_response_losing_program_and_caller(cli, shared):
    for name in (
        "recordings/vercel-ai/ptc-sequential/programmatic-tool-calling.1.json",
        "captures/first-response.sse.txt",
    ):
        result = cli("compare", shared / name)
        assert result.exit_code == 0
        assert "Today's parser loses program and caller." in result.output
        assert "The fixed parser loses nothing." in result.output


def test_compare_reads_an_output_list_from_standard_input(cli):
    assert "loses program" in cli("compare", "-", input=json.dumps([R, P])).output
    assert "the order" in cli("compare", "-", input=json.dumps([call(), R])).output


BOMB = "interactions:\n- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("command", "text", "cause"),
    [
        ("compare", '{"output":\n[,]}', "line 2, column 2: broken JSON"),
        ("compare", '{"name": "x"}', "no response"),
        ("compare", '{"input": "x"}', "a request, not a response"),
        (
            "compare",
            '{"error": {"message": "Bad\\nkey sk-abcdefghijk"}}',
            r"an error, not a response: Bad\nkey sk-[hidden]",
        ),
        ("compare", '[{"type": "program"}]', "output[0] (program).id: this field is missing"),
        ("compare", sse(STREAMED[0]["events"][:-1]), "cut off"),
        ("check", "", "empty"),
        ("check", "hello", "not JSON"),
        ("check", "[" * 5000, "nested deeper than 200"),
        ("check", lines(RUN)[:-50], "line 3"),
        ("check", json.dumps(RUN[0]["response"]), "nothing to check"),
        ("check", '{"log": {"entries": []}}', "no Responses or Chat"),
        ("check", '{"log": {"entries": [{"request": {}}]}}', "entry 1: the field 'method' is missing"),
        ("check", "interactions: [", "broken YAML"),
        ("check", "interactions: " + "[" * 5000, "nest"),
        ("check", "interactions: &a [*a]", "aliases"),
        ("check", BOMB, "aliases"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_one_line_and_exit_2(cli, tmp_path, command, text, cause):
    (tmp_path / "in").write_text(text)
    result = cli(command, tmp_path / "in")
    assert (result.exit_code, result.output.count("\n")) == (2, 1)
    assert cause in result.stderr and str(tmp_path / "in") in result.stderr


def test_a_compressed_body_may_not_expand_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 100_000)
    (tmp_path / "in").write_text(cassette(RUN, lambda data: gzip.compress(data + b" " * 60_000)))
    with pytest.raises(ParseError, match="interaction 3: compressed bodies expand"):
        read(tmp_path / "in")


def test_files_with_no_request_in_them_say_why(cli, shared, tmp_path):
    log, stream = (
        cli("check", shared / "captures" / name) for name in ("openai-3.77.0.debug.log", "first-response.sse.txt")
    )
    assert (log.exit_code, stream.exit_code, cli("check", tmp_path / "absent").exit_code) == (2, 2, 2)
    assert "no bodies" in log.stderr and "recording(" in log.stderr


def test_check_leads_with_the_first_loss_and_sets_the_exit_code(cli):
    broken = cli("check", "-", input=lines(RUN))
    assert broken.exit_code == 1
    assert broken.output.startswith("error: request 2 lacks the program call_")
    assert "[recorded]" in broken.output and "the-dropped-item" in broken.output
    assert json.loads(cli("check", "--json", "-", input=lines(RUN)).output)["findings"][0]["rule"] == "program-dropped"
    assert cli("check", "-", input=lines(trial("order").transcript)).exit_code == 0


def test_hostile_text_stays_text_and_no_header_gets_out(cli, tmp_path):
    nasty = "<script>alert(1)</script>[red]\x1b[2J\u202e\ud83d{{7*7}}"
    output = [P | {"call_id": nasty}, call(name=nasty, caller=CALLER), message(nasty), {"type": nasty, nasty: nasty}]
    run = [
        {"request": {"input": [USER]}, "response": {"output": output}},
        {"request": {"input": output[1:]}, "response": {"error": nasty}},
    ]
    (tmp_path / "in").write_text(har(run))
    for command in (["check"], ["check", "--json"], ["compare"]):
        shown = cli(*command, tmp_path / "in", "--html", tmp_path / "out.html", color=True).output
        page = (tmp_path / "out.html").read_text(encoding="utf-8")
        assert "<script" not in page and "&lt;script&gt;" in page
        assert "\x1b[2J" not in shown and "\u202e" not in shown and "script" in shown
        assert "hunter2" not in shown + page


def test_a_report_never_replaces_another_kind_of_file(cli, tmp_path):
    RUN.save(tmp_path / "run.jsonl")
    assert cli("check", tmp_path / "run.jsonl", "--html", tmp_path / "run.jsonl").exit_code == 2
    assert read(tmp_path / "run.jsonl") == RUN


def test_serve_names_what_is_wrong(cli):
    assert "there are: lowest" in cli("serve", "--scenario", "nothing").stderr
