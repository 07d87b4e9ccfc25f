"""`ptc-lab check` and `ptc-lab compare`: their output, their exit codes, and what they say about bad input."""

import base64
import json

import pytest
from support import CALLER, USER, P, R, call, lines, message, sse
from support.bodies import body

from ptc_lab import read
from ptc_lab.report import side_by_side
from ptc_lab.report.comparison import compare_response
from ptc_lab.teach.experiments import drop_program, program_trial, trial

RUN = trial("order", drop_program).transcript
STREAMED = trial("order", drop_program, stream=True).transcript
URL, SECRET = "http://127.0.0.1/v1/responses?x=1", "Bearer hunter2"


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


def test_compare_shows_the_recorded_response_losing_program_and_caller(cli, shared):
    for name in (
        "recordings/vercel-ai/ptc-sequential/programmatic-tool-calling.1.json",
        "captures/first-response.sse.txt",
    ):
        result = cli("compare", shared / name)
        assert result.exit_code == 0
        assert "OpenHands' parser loses program and caller." in result.output
        assert "The fixed parser loses nothing." in result.output


def test_compare_reads_an_output_list_from_standard_input(cli):
    assert "loses program" in cli("compare", "-", input=json.dumps([R, P])).output
    assert "the order" in cli("compare", "-", input=json.dumps([call(), R])).output


@pytest.mark.parametrize(
    ("command", "text", "cause"),
    [
        ("compare", '{"output":\n[,]}', "line 2, column 2: broken JSON"),
        ("compare", '{"name": "x"}', "neither a request nor a response"),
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
        ("check", json.dumps(RUN[0]["response"]), "nothing to check"),
        ("check", lines([{"request": {"input": [3]}}]), "exchange 1: request.input[0]: "),
        ("compare", '[{"type": "new", "call_id": []}]', "output[0].call_id"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_one_line_and_exit_2(cli, tmp_path, command, text, cause):
    (tmp_path / "in").write_text(text)
    result = cli(command, tmp_path / "in")
    assert (result.exit_code, result.output.count("\n")) == (2, 1)
    assert cause in result.stderr and str(tmp_path / "in") in result.stderr


def test_files_with_no_request_in_them_say_why(cli, shared, tmp_path):
    log, stream = (
        cli("check", shared / "captures" / name) for name in ("openai-3.77.0.debug.log", "first-response.sse.txt")
    )
    assert (log.exit_code, stream.exit_code, cli("check", tmp_path / "absent").exit_code) == (2, 2, 2)
    assert "no bodies" in log.stderr and "recording(" in log.stderr


def test_check_leads_with_the_first_loss_and_sets_the_exit_code(cli):
    broken = cli("check", "-", input=lines(RUN))
    assert broken.exit_code == 1
    assert broken.output.startswith("error: standard input: request 2 lacks the program call_")
    assert "[recorded]" in broken.output and "the-dropped-item" in broken.output
    assert json.loads(cli("check", "--json", "-", input=lines(RUN)).output)["findings"][0]["rule"] == "program-dropped"
    assert cli("check", "-", input=lines(trial("order").transcript)).exit_code == 0


@pytest.mark.parametrize(
    ("run", "code", "says"),
    [
        (trial("order").transcript, 0, "No problem in 3 requests."),
        (trial("order", callers=None).transcript, 3, "no program ran"),
        (trial("order").transcript[:2], 3, "stops before the run has ended"),
        (program_trial("throw 1").transcript, 3, "ended incomplete"),
    ],
    ids=["finished", "PTC off", "died", "incomplete"],
)
def test_only_a_finished_program_gets_exit_0_and_a_tick(cli, tmp_path, run, code, says):
    result = cli("check", "-", "--html", tmp_path / "out.html", input=lines(run))
    page = (tmp_path / "out.html").read_text(encoding="utf-8").partition("<body")[2]
    assert (result.exit_code, "✓" in page) == (code, code == 0)
    assert says in result.output and says in page
    assert json.loads(cli("check", "--json", "-", input=lines(run)).output)["ok"] == (code == 0)
    assert cli("check", "--no-program", "-", input=lines(run)).exit_code == (0 if "no program" in says else code)


def test_the_report_names_the_file_and_counts_within_it(cli, tmp_path):
    trial("dependent").transcript.save(tmp_path / "good.jsonl")
    RUN.save(tmp_path / "bad.jsonl")
    shown = cli("check", tmp_path / "good.jsonl", tmp_path / "bad.jsonl", "--html", tmp_path / "out.html").output
    assert (
        shown.startswith(f"error: {tmp_path / 'bad.jsonl'}: request 2 lacks the program") and "response 1 sent" in shown
    )
    assert (tmp_path / "out.html").read_text(encoding="utf-8").count('<span class="leg">request 2') == 2


def test_a_half_written_last_line_is_a_warning(cli):
    result = cli("check", "-", input=lines(trial("order").transcript) + '{"request": {"inp')
    assert result.exit_code == 0 and "warning: standard input: exchange 4 is not whole: line 4" in result.output


@pytest.mark.parametrize(
    ("output", "mark"),
    [
        ([R, call(), R | {"id": "rs_2"}, call(2)], "✕"),
        ([call(namespace="crm")], "✕"),
        ([R, {"type": "custom_tool_call", "call_id": "c", "name": "n", "input": ""}], "✕"),
        ([message(phase="final_answer")], "△"),
        ([R | {"content": []}, call(status="completed")], "✓"),
    ],
)
def test_compare_ticks_only_a_side_that_loses_nothing(cli, output, mark):
    shown = cli("compare", "-", input=json.dumps(output)).output
    assert f"{mark} OpenHands' parser loses" in shown and "✓ The fixed parser loses nothing" in shown
    assert "✕ is one that it calls an error" in shown
    assert f"{mark} It loses" in side_by_side.diagram(compare_response(output)).html.partition("The fixed parser")[0]


def test_no_report_shows_a_key(cli, tmp_path):
    leak = call(arguments='{"key": "sk-abcdefghijklmnop"}', caller=CALLER)
    run = [
        {"request": {"input": "Use sk-abcdefghijklmnop"}, "response": {"output": [P, leak]}},
        {"request": {"input": [leak]}, "response": {"output": [P | {"call_id": "q", "id": "cm_2"}, leak]}},
    ]
    for command in (["check"], ["check", "--json"], ["compare"]):
        shown = cli(*command, "-", "--html", tmp_path / "out.html", input=lines(run)).output
        assert "abcdefgh" not in shown + (tmp_path / "out.html").read_text(encoding="utf-8")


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
    assert "Choose one of: lowest" in cli("serve", "--scenario", "nothing").stderr
