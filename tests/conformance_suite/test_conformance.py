"""`conformance` and `ptc-lab test`: how they run an agent, what the agent gets, and how they report it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading

import httpx2
import psutil
import pytest
from openai import OpenAI
from support.paths import PLAIN_AGENT
from support.plain_agent import Agent
from support.processes import PTC_LAB, python

from ptc_lab import check, conformance, standin
from ptc_lab.conformance_suite.environment import DUMMY_KEY, environment

pytestmark = pytest.mark.slow  # each case starts and stops a server

slow = pytest.mark.slow
CALL = 'get_ticket({"id":"T1"})'
REPAIR_OFFER = "The repair may fix this"
PLAIN = [sys.executable, PLAIN_AGENT]


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr("ptc_lab.conformance_suite.recording_standin.FIRST_REPLY_SECONDS", 0)


def one(agent, case="one", calls=(CALL,), **options):
    (verdict,) = conformance(agent, calls, cases=[case], **options).cases
    return verdict


def without(kind=None, field=None):
    def edit(items):
        return [{k: v for k, v in item.items() if k != field} for item in items if not kind or item.get("type") != kind]

    return edit


@slow
@pytest.mark.parametrize(("calls", "counts"), [([CALL], [7]), ([CALL, 'add-note({"a":[1.5,"é"]})'], [5, 2])])
def test_it_makes_only_the_named_calls_and_as_often_as_it_says(cli, calls, counts):
    agent = Agent()
    report = conformance(agent, calls)
    assert (
        report and report.ok and [each.name for each in report.cases] == ["one", "several", "batch", "late", "failing"]
    )
    assert [agent.ran.count(call) for call in calls] == counts and len(agent.ran) == 7
    shown = cli("test", *(f"--call={call}" for call in calls), "--", *PLAIN)
    assert shown.exit_code == 0 and shown.output.count("✓") == 5 and REPAIR_OFFER not in shown.output
    notice = shown.output.partition("Case")[0]
    assert "really run" in notice and all(f"{n} × {call}" in notice for n, call in zip(counts, calls, strict=True))


def test_a_restart_is_stopped_before_the_call_repeats(tmp_path):
    agent = Agent(edit=without("program"))
    report = conformance(agent, [CALL], cases=["one"], record=tmp_path / "run.jsonl")
    (case,) = report.to_dict()["cases"]
    assert agent.ran == [CALL] and not report and not report.ok
    assert "lacks the program" in case.pop("first_loss") and "started over" in case.pop("cause")
    assert case == {
        "name": "one", "ok": False, "outcome": "restarted", "rule": "program-dropped", "grade": "recorded",
        "requests": 2, "repeated_calls": [CALL], "exit_code": None, "stderr": "", "notes": [],
        "results": [{"call": CALL, "returned": "{}", "received": None, "unparsable": False}],
    }  # fmt: skip
    assert 'repairing(programmatic=["get_ticket"])' in str(report) and "repair=True" in str(report)
    assert check(tmp_path / "run.jsonl").outcome == "restarted"


def test_an_agent_that_never_runs_out_of_turns_is_stopped():
    agent = Agent(turns=50)
    assert "more than 10 tasks" in one(agent).cause and len(agent.ran) == 10


@pytest.mark.parametrize("case", ["one", "late", "failing"])
def test_several_turns_and_a_tool_that_fails_are_no_failure(case):
    agent = Agent(turns=2, output="Error: no such ticket")
    assert one(agent, case).ok and agent.ran == [CALL, CALL]


def chat(url):
    OpenAI(base_url=url, api_key="none").chat.completions.create(model="m", messages=[{"role": "user", "content": "a"}])


def crash_at_the_end(url):
    Agent()(url)
    raise KeyError("sk-abcdefghijklmnop")


@pytest.mark.parametrize(
    ("agent", "case", "outcome", "says", "offers_repair"),
    [
        (Agent(hosted=False), "one", "no-program", "never enables PTC", True),
        (Agent(callers=["direct"]), "one", "no-program", "allowed_callers lacks", True),
        (Agent(options={"tool_choice": "none"}), "one", "no-program", "Leave tool_choice out", False),
        (Agent(names=["other"]), "one", "tool-missing", "named get_ticket; it has: other", False),
        (Agent(names=["other"]), "failing", "tool-missing", "named get_ticket", False),
        (chat, "one", "chat-completions", "Chat Completions", False),
        (lambda url: None, "one", "no-connection", "no request from it reached", False),
        (
            lambda url: OpenAI(base_url=url, api_key="none").files.list(),
            "one",
            "refused",
            "GET /v1/files got a 404",
            False,
        ),
        (lambda url: OpenAI(base_url=url, api_key="none").models.list(), "one", "no-connection", "It listed", False),
        (lambda url: httpx2.post(f"{url}/responses", trust_env=False), "one", "refused", "Content-Type", False),
        (lambda url: sys.exit(3), "one", "crashed", "SystemExit", False),
        (crash_at_the_end, "one", "crashed", "KeyError: 'sk-[hidden]'", False),
        (Agent(limit=1), "one", "unfinished", "before the model's final message", False),
        (Agent(limit=2), "late", "unfinished", "program_output", True),
        (Agent(edit=without(field="caller")), "one", "refused", "[assumed]", True),
    ],
)
def test_each_failure_has_its_own_cause(agent, case, outcome, says, offers_repair):
    report = conformance(agent, [CALL], cases=[case])
    assert (report.ok, report.cases[0].outcome) == (False, outcome)
    assert says in str(report) and "✓" not in str(report) and (REPAIR_OFFER in str(report)) == offers_repair


def test_one_hang_is_enough():
    release = threading.Event()
    report = conformance(lambda url: release.wait(), [CALL], timeout=0.05)
    release.set()
    assert [each.outcome for each in report.cases] == ["hung", *["skipped"] * 4]


def test_an_async_agent_is_awaited_and_cancelled_if_it_hangs():
    cancelled = threading.Event()

    async def hang(url):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    async def in_a_running_loop():
        return one(lambda url: asyncio.to_thread(Agent(), url))

    assert asyncio.run(in_a_running_loop()).ok
    assert one(hang, timeout=0.05).outcome == "hung" and cancelled.wait(30)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--call", "get_ticket"], "is not NAME(JSON)"),
        (["--call", "a({id: 1})"], "are not JSON"),
        (["--call", "a({}); b({})"], "are not JSON"),
        (["--call", "a([1])"], "must be a JSON object"),
        (["--call", 'a({"id": [9007199254740993]})'], "would alter"),
        (["--call", "a()", "--case", "\x1b[2J"], "there are: one, several"),
        (["--call", "a()", "--answer", " "], "answer: expected the text"),
        (["--call", "a()", "--timeout", "nan"], "timeout: expected seconds"),
        (["--call", "a()", "--record", "absent/folder/run.jsonl"], "No such file"),
        (["--call", "a()", "--programmatic", "a"], "add --repair"),
        (["--call", "a()", "--repair", "--programmatic", "b"], "no case calls b"),
        (["--call", "a()", "--repair", "--programmatic", "a=absent.json"], "absent.json"),
        (["--call", "a()", "no-such-command"], "no such command"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(cli, arguments, says):
    result = cli("test", *arguments, *PLAIN)
    assert (result.exit_code, result.output.count("\n")) == (2, 1) and says in result.stderr


@pytest.mark.parametrize(("agent", "calls"), [("python a.py", [CALL]), (print, CALL), (print, []), (print, [{}])])
def test_a_bad_argument_is_a_value_error(agent, calls):
    with pytest.raises(ValueError, match=r"expected|is not"):
        conformance(agent, calls)


def test_the_command_gets_no_real_key_and_no_proxy(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "MY_COPY"):
        monkeypatch.setenv(name, "sk-abcdefghijklmnopqrstuvwxyz")
    monkeypatch.setenv("NO_PROXY", "corp.example")
    monkeypatch.delenv("no_proxy", raising=False)
    given = environment("URL")
    assert "sk-abcdefgh" not in str(given) and given["OPENAI_API_KEY"] == DUMMY_KEY
    assert given["OPENAI_BASE_URL"] == given["OPENAI_API_BASE"] == "URL"
    assert given["no_proxy"] == given["NO_PROXY"] == "corp.example,127.0.0.1"


@slow
@pytest.mark.parametrize(
    "agent",
    [
        Agent(hosted=False, callers=["direct"], edit=without("program", "caller"), turns=2),
        Agent(edit=without("reasoning")),
        Agent(declared={"output_schema": {"type": "object"}}, output="prose"),
        Agent(edit=lambda items: [each | {"code": "1"} if "code" in each else each for each in items]),
        Agent(edit=lambda items: sorted(items, key=lambda each: each.get("type") == "program")),
        Agent(edit=lambda items: items + [each for each in items if each.get("type") == "reasoning"]),
    ],
    ids=["knows no PTC", "reasoning", "prose", "changed", "reordered", "duplicate"],
)
def test_the_repair_fixes_what_the_report_says_it_may(agent):
    assert REPAIR_OFFER in str(conformance(agent, [CALL], cases=["several"]))
    report = conformance(agent, [CALL], repair=True)
    assert report.ok, str(report)
    assert "with the repair" in str(report) and "repairing(" not in str(report)
    option = "get_ticket" if agent.declared else "get_ticket=get_ticket.json"  # only one of them has a schema
    assert f"  ptc-lab proxy --upstream https://api.openai.com/v1 --programmatic {option}\n" in str(report)


def test_the_command_gets_no_way_to_azure_or_to_another_websocket(monkeypatch):
    secret = "0123456789abcdef0123456789abcdef"
    removed = [
        "AZURE_OPENAI_API_KEY",
        "AZURE_OPENAI_KEY",
        "AZURE_OPENAI_AD_TOKEN",
        "AZURE_OPENAI_ENDPOINT",
        "AZURE_OPENAI_BASE_URL",
        "AZURE_API_KEY",
        "AZURE_API_BASE",
        "AZURE_AD_TOKEN",
        "AZURE_AI_API_KEY",
    ]
    for name in [*removed, "MY_COPY", "OPENAI_WEBSOCKET_BASE_URL"]:
        monkeypatch.setenv(name, secret)
    monkeypatch.setenv("AZURE_STORAGE_KEY", "for a tool")
    given = environment("http://127.0.0.1:9/v1")
    assert given["OPENAI_WEBSOCKET_BASE_URL"] == "ws://127.0.0.1:9/v1"
    assert not set(removed) & set(given) and secret not in str(given)
    assert given["AZURE_STORAGE_KEY"] == "for a tool"


def test_a_crash_on_a_removed_azure_variable_says_that_the_test_removed_it(cli, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "http://127.0.0.1:9")
    shown = cli("test", "--call", CALL, *python("import os; os.environ['AZURE_OPENAI_ENDPOINT']"))
    words = " ".join(shown.output.split())
    assert "The test removes AZURE_OPENAI_ENDPOINT" in words and "AZURE_OPENAI_ENDPOINT=$OPENAI_BASE_URL" in words
    other = cli("test", "--call", CALL, *python("raise KeyError('AZURE_STORAGE_KEY azure_endpoint')"))
    assert "removes" not in other.output


def test_a_crash_at_a_prompt_for_approval_says_how_to_answer_it(cli):
    shown = cli("test", "--call", CALL, *python("input('Approve? ')"))
    assert "yes | python my_agent.py" in " ".join(shown.output.split())


@slow
@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("route", ["/openai", "/openai/v1", "/v1/openai", "/v1/openai/v1"])
def test_azures_routes_are_served_and_azure_is_then_the_upstream(route, repair):
    report = conformance(lambda url: Agent()(url.removesuffix("/v1") + route), [CALL], cases=["one"], repair=repair)
    assert report.ok and "api.openai.com" not in str(report)
    assert ("--upstream https://NAME.openai.azure.com " in str(report)) == repair


@pytest.mark.parametrize("repair", [False, True])
def test_an_agent_may_list_the_models_first(repair):
    def agent(url):
        (model,) = OpenAI(base_url=url, api_key="none").models.list()
        Agent(options={"model": model.id})(url)

    verdict = one(agent, repair=repair)
    assert verdict.ok and verdict.requests == 2


def test_the_recommended_proxy_has_the_schema_files_that_were_tested(cli, tmp_path):
    schema = tmp_path / "ticket.json"
    schema.write_text('{"type": "object"}')
    shown = cli("test", "--call", CALL, "--case", "one", "--repair", "--programmatic", f"get_ticket={schema}", *PLAIN)
    assert shown.exit_code == 0 and "received  object" in shown.output
    assert f"get_ticket={schema}" in shown.output and "First save" not in shown.output


@slow
def test_the_repairs_log_stays_out_of_the_table():
    options = ["--call", "get_tickt()", "--repair"]
    command = [*python("import ptc_lab.cli; ptc_lab.cli.main()"), "test", *options, *PLAIN]
    shown = subprocess.run(command, capture_output=True)
    assert b"tool-missing" in shown.stdout and shown.stderr == b""


def test_only_the_end_of_stderr_is_kept_and_none_of_it_in_a_file(cli):
    code = """
import os, stat, sys
for _ in range(2000):
    sys.stderr.write("x" * 9999 + "\\n")
sys.exit(f"is a file: {stat.S_ISREG(os.fstat(2).st_mode)}")
"""
    case = json.loads(cli("test", "--json", "--call", CALL, *python(code)).stdout)["cases"][0]
    assert case["stderr"].endswith("is a file: False") and len(case["stderr"]) < 2000


def test_a_command_that_never_asks_and_never_ends_is_told_how_to_test_a_server(cli):
    shown = cli("test", "--call", CALL, "--timeout", "0.2", *python("import time; time.sleep(600)"))
    assert shown.exit_code == 1 and "If the command is a server" in shown.output


def test_the_repair_reaches_the_stand_in_past_the_environments_proxy(monkeypatch):
    with standin.serve() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "corp.example")
        assert one(Agent(), repair=True).ok


def test_a_crash_shows_the_end_of_stderr_as_text(cli):
    command = python(r"import sys; sys.exit('early\n' + 'x\n' * 50 + '\x1b[2J sk-abcdefghijklmnop')")
    shown = cli("test", "--call", CALL, "--", *command, color=True)
    assert shown.exit_code == 1 and r"| \x1b[2J sk-[hidden]" in shown.output and "early" not in shown.output
    cases = json.loads(cli("test", "--json", "--call", CALL, *command).stdout)["cases"]
    assert [(each["outcome"], each["exit_code"]) for each in cases] == [("crashed", 1), *[("skipped", None)] * 4]


@slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs sh and named pipes")
@pytest.mark.parametrize(("number", "code"), [(None, 1), (signal.SIGINT, 2), (signal.SIGTERM, 2)])
@pytest.mark.usefixtures("default_sigint_handler")
def test_a_hang_or_a_signal_kills_the_agents_children_too(tmp_path, number, code):
    os.mkfifo(pipe := tmp_path / "pid")
    agent = ["sh", "-c", f"sleep 600 & echo $! > {pipe}; wait"]
    command = [*PTC_LAB, "test", "--call", CALL, "--timeout", "60" if number else "2", *agent]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        child = psutil.Process(int(pipe.read_text()))
        if number:
            process.send_signal(number)
        assert "Traceback" not in process.communicate()[1] and process.returncode == code
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs([child], timeout=2)[1])
