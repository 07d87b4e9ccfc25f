"""The CPU time of our loop, beside that of openai-agents. The stand-in is another process, so it is not counted."""

import asyncio
import time
from collections.abc import Iterator

import agents
import openai

from ptc_lab import arun, run, standin

from .servers import API_KEY, stand_in
from .timing import Row, race

agents.set_tracing_disabled(True)

WAREHOUSE = standin.Warehouse()
TASK = {"model": "m", "input": "Go.", "tools": WAREHOUSE.tools("get_stock")}


def measure() -> Iterator[Row]:
    yield from against_openai_agents("1,000 calls at once", standin.lowest(1000).program, target=0.1)
    yield from against_openai_agents("200 calls in sequence", standin.lowest(200, one_by_one=True).program, target=0.05)


def against_openai_agents(title: str, program: str, *, target: float) -> Iterator[Row]:
    """Compare `run` and `arun` with openai-agents on one program, plain and streamed."""
    with stand_in(program) as url:
        for stream in (False, True):
            run_seconds, arun_seconds, their_seconds = cpu_times(url, stream=stream)
            mode = "streamed" if stream else "plain"
            yield Row(f"CPU time of run, {title}, {mode} / openai-agents", run_seconds, their_seconds, target)
            yield Row(f"CPU time of arun, {title}, {mode} / openai-agents", arun_seconds, their_seconds, target)


def cpu_times(url: str, *, stream: bool) -> list[float]:
    """Return the CPU seconds of `run`, `arun` and openai-agents. All three must give the same answer."""
    client = openai.OpenAI(base_url=url, api_key=API_KEY)
    async_client = openai.AsyncOpenAI(base_url=url, api_key=API_KEY)
    answers = set()
    with asyncio.Runner() as runner:

        def with_run() -> None:
            answers.add(run(client, **TASK, stream=stream).text)

        def with_arun() -> None:
            answers.add(runner.run(arun(async_client, **TASK, stream=stream)).text)

        def with_openai_agents() -> None:
            answers.add(runner.run(run_openai_agents(async_client, stream=stream)))

        times = race(with_run, with_arun, with_openai_agents, rounds=3, clock=time.process_time)
    assert len(answers) == 1, answers
    return times


def agent_with(model: agents.Model) -> agents.Agent:
    """Return an agent of openai-agents that has the task's tools."""
    get_stock = agents.function_tool(WAREHOUSE.get_stock, allowed_callers=["programmatic"])
    return agents.Agent(name="a", model=model, tools=[get_stock, agents.ProgrammaticToolCallingTool()])


async def run_openai_agents(client: openai.AsyncOpenAI, *, stream: bool) -> str:
    """Do the task with openai-agents, and return its answer."""
    agent = agent_with(agents.OpenAIResponsesModel(TASK["model"], client))
    if stream:
        result = agents.Runner.run_streamed(agent, TASK["input"], max_turns=999)
        async for _ in result.stream_events():
            pass
    else:
        result = await agents.Runner.run(agent, TASK["input"], max_turns=999)
    return result.final_output
