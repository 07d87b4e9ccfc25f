"""What the loop does when tools fail, hang, share things or are interrupted."""

import asyncio
import contextvars
import functools
import json
import signal
import subprocess
import sys
import threading
import time

import pytest
from support import CALLER, PO, P, call, completion, message, scripted

from ptc_lab import CustomTool, RestartError, ToolError, TurnLimitError, arun, check, resume, run, standin, today, tool
from ptc_lab.teach.experiments import drop_caller, drop_program

TASK = {"model": "m", "input": "Go."}


@pytest.fixture(params=["run", "arun"])
def outputs(request):
    """Runs some calls through one of the two drivers, and gives what each was answered."""

    def drive(calls, *tools, **options):
        client, requests = scripted(calls, [message()], sync=request.param == "run")
        options = {**TASK, "tools": tools, **options}
        run(client, **options) if request.param == "run" else asyncio.run(arun(client, **options))
        return [item["output"] for item in requests[1]["input"][-len(calls) :]]

    return drive


def test_only_an_exceptions_type_reaches_the_model_and_the_log_has_the_rest(outputs, caplog):
    def f() -> int:
        raise ConnectionError("postgres://app:hunter2@db")

    async def g() -> int:
        raise ToolError("No such ticket.")

    async def h() -> int:
        raise asyncio.CancelledError

    found = outputs([call(1), call(2, "g"), call(3, "h")], tool(f), tool(g), tool(h))
    assert [json.loads(each)["error"] for each in found] == ["ConnectionError", "No such ticket.", "CancelledError"]
    assert "hunter2" in caplog.text and "Traceback" in caplog.text and "No such ticket" not in caplog.text


def test_async_tools_share_a_semaphore_within_a_run_and_between_runs():
    gate = asyncio.Semaphore(2)

    async def f() -> int:
        async with gate:
            await asyncio.sleep(0.001)
        return 1

    for _ in range(2):
        client, requests = scripted([call(n) for n in range(9)], [message()])
        run(client, **TASK, tools=[tool(f, timeout=20)])
        assert [item["output"] for item in requests[1]["input"][-9:]] == ["1"] * 9


def test_an_async_tool_may_run_an_agent_of_its_own(outputs):
    async def inner() -> str:
        return "inner"

    async def f() -> str:
        return run(scripted([call(name="inner")], [message()])[0], **TASK, tools=[tool(inner, timeout=20)]).history[2][
            "output"
        ]

    assert outputs([call()], tool(f)) == ["inner"]


def test_a_decorated_async_tool_is_awaited_and_tools_see_the_callers_context(outputs):
    who = contextvars.ContextVar("who")
    who.set("me")

    async def f() -> str:
        return who.get()

    def g() -> str:
        return who.get()

    wrapped = tool(functools.wraps(f)(lambda: f()), name="h")
    assert outputs([call(1), call(2, "g"), call(3, "h")], tool(f), tool(g), wrapped) == ["me"] * 3


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("sync", [False, True])
def test_an_async_on_event_is_awaited_and_hears_each_tool_finish(sync, stream):
    heard = []

    async def on_event(step):
        await asyncio.sleep(0)
        heard.append(step)

    options = {**TASK, "tools": standin.Warehouse().tools(), "on_event": on_event, "stream": stream}
    run(standin.client("order"), **options) if sync else asyncio.run(arun(standin.async_client("order"), **options))
    finished = [step for step in heard if step.kind == "tool_finished"]
    assert [step.name for step in finished] == ["place_order", "get_stock"] and "order-1" in finished[0].item.output
    assert heard[-1].kind == "response_completed"


def test_a_timeout_counts_from_each_calls_own_start_and_frees_its_place(outputs):
    release, cancelled = threading.Event(), []

    def f() -> int:
        release.wait()
        return 1

    async def g() -> int:
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(1)

    calls = [*(call(n, caller=CALLER) for n in range(130)), call(200, "g"), call(201, "h")]
    stuck = tool(f, timeout=0.05, allowed_callers=["programmatic"])
    found = outputs(calls, stuck, tool(g, timeout=0.05), tool(lambda: "ran", name="h"))
    release.set()
    assert all("timed out after 0.05 s" in each for each in found[:-1]) and found[-1] == "ran"


@pytest.mark.slow
def test_a_tool_that_hangs_does_not_keep_the_process_alive():
    script = """
import time
from ptc_lab import run, standin, tool
hang = tool(lambda: time.sleep(600), name="hang", timeout=0.05, allowed_callers=["programmatic"])
print(run(standin.client(program="text(await tools.hang({}))"), model="m", input="Go.", tools=[hang]).text)
"""
    assert (
        "timed out" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60).stdout
    )


@pytest.mark.usefixtures("default_sigint_handler")
def test_ctrl_c_starts_no_more_calls_and_the_state_reruns_none():
    started, release = [], threading.Event()

    def f(n: int) -> int:
        started.append(n)
        if len(started) == 128:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait()
        return n

    tools = [tool(f, allowed_callers=["programmatic"])]
    client, requests = scripted(
        [P, *(call(n, arguments=f'{{"n":{n}}}', caller=CALLER) for n in range(1000))], [PO, message()]
    )
    with pytest.raises(KeyboardInterrupt) as caught:
        run(client, **TASK, tools=tools)
    release.set()
    time.sleep(0.1)
    assert len(started) == 128 and len(caught.value.transcript) == 1
    resume(client, caught.value.state, tools=tools)
    assert sorted(started) == list(range(1000))
    assert sum("was interrupted" in item.get("output", "") for item in requests[1]["input"]) == 128


def test_a_cancellation_cancels_the_tools_and_carries_the_transcript():
    async def main():
        begun, ended = asyncio.Event(), asyncio.Event()

        async def f() -> int:
            begun.set()
            try:
                await asyncio.Event().wait()
            finally:
                ended.set()

        task = asyncio.create_task(arun(scripted([call()], sync=False)[0], **TASK, tools=[tool(f)]))
        await begun.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError) as caught:
            await task
        await asyncio.wait_for(ended.wait(), 20)
        return caught.value

    assert len(asyncio.run(main()).transcript) == 1


def test_a_tool_that_exits_ends_the_run(outputs):
    with pytest.raises(SystemExit):
        outputs([call()], tool(lambda: sys.exit(3), name="f"))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("edit", [drop_program, lambda request: drop_caller(drop_program(request))])
def test_a_restart_raises_before_the_second_order(edit, stream):
    shelf = standin.Warehouse()
    with pytest.raises(RestartError) as caught:
        run(standin.client("order"), **TASK, tools=shelf.tools(), before_request=edit, stream=stream)
    assert isinstance(caught.value, TurnLimitError) and check(caught.value.transcript).outcome == "restarted"
    assert (
        "order-1" in resume(standin.client("order"), caught.value.state, tools=shelf.tools(), before_request=dict).text
    )
    assert len(shelf.orders) == 1


def test_starting_over_with_direct_calls_or_through_todays_parser_is_a_restart_too():
    for second, parser in (([call(2)], None), ([P | {"call_id": "other"}], today)):
        with pytest.raises(RestartError):
            run(scripted([P, call(caller=CALLER)], second)[0], **TASK, parser=parser)


def test_a_second_program_after_the_first_has_ended_is_no_restart():
    client, _ = scripted(
        [P, call(caller=CALLER)], [PO, P | {"call_id": "b"}, PO | {"call_id": "b"}, call(2)], [message()]
    )
    assert run(client, **TASK).text == "Done."


def test_the_text_is_the_root_agents_answer_alone():
    sub = message("From a subagent.", agent={"agent_name": "/root/a"}, phase="final_answer")
    user = {"type": "message", "role": "user", "content": "A copied prompt."}
    assert run(scripted([user, message(), sub])[0], **TASK).text == "Done."


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"max_resume": 1}, "Did you mean max_resumes"),
        ({"top_k": 3}, "extra_body"),
        ({"api": "chat", "max_output_tokens": 9}, "Chat Completions"),
    ],
)
def test_an_option_that_nobody_knows_is_refused_before_any_request(options, says):
    client, requests = scripted()
    with pytest.raises(TypeError, match=says):
        run(client, **TASK, **options)
    assert requests == []


@pytest.mark.parametrize("options", [{}, {"stream": True}, {"api": "chat"}, {"api": "chat", "stream": True}])
def test_usage_adds_up_every_response(options):
    result = run(standin.client("order"), **TASK, tools=standin.Warehouse().tools(), **options)
    assert result.usage.total_tokens == sum(each["response"]["usage"]["total_tokens"] for each in result.transcript) > 0


def test_a_custom_tool_gets_its_text_in_both_formats(outputs):
    shout = CustomTool(name="f", function=str.upper)
    assert outputs([{"type": "custom_tool_call", "call_id": "c", "name": "f", "input": "hi"}], shout) == ["HI"]
    listed = [{"id": "c", "type": "custom", "custom": {"name": "f", "input": "hi"}}]
    client, requests = scripted(completion(tool_calls=listed), completion())
    run(client, **TASK, api="chat", tools=[shout])
    assert requests[1]["messages"][-1]["content"] == "HI"


def test_a_call_goes_to_the_tool_of_its_namespace(outputs):
    tools = [tool(lambda: "crm", name="f", namespace="crm"), tool(lambda: "plain", name="f", defer_loading=True)]
    found = outputs([call(1, namespace="crm"), call(2, namespace="f"), call(3), call(4, namespace="hr")], *tools)
    assert found[:3] == ["crm", "plain", "plain"] and "Unknown tool" in found[3]
