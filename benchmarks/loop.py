"""The client's own CPU time, beside openai-agents. The stand-in runs in another process, so it is not counted."""

import asyncio
import time
from collections.abc import Iterator

import agents
import openai

from ptc_lab import arun, run, standin

from .servers import stand_in
from .timing import Row, race

agents.set_tracing_disabled(True)
SHELF = standin.Warehouse()
OURS = {"model": "m", "input": "Go.", "tools": SHELF.tools("get_stock")}


async def theirs(client: openai.AsyncOpenAI, stream: bool) -> str:
    get_stock = agents.function_tool(SHELF.get_stock, allowed_callers=["programmatic"])
    model = agents.OpenAIResponsesModel("m", client)
    agent = agents.Agent(name="a", model=model, tools=[get_stock, agents.ProgrammaticToolCallingTool()])
    if not stream:
        return (await agents.Runner.run(agent, "Go.", max_turns=999)).final_output
    result = agents.Runner.run_streamed(agent, "Go.", max_turns=999)
    async for _ in result.stream_events():
        pass
    return result.final_output


def compared(url: str, stream: bool) -> list[float]:
    blocking, waiting = (kind(base_url=url, api_key="none") for kind in (openai.OpenAI, openai.AsyncOpenAI))
    answers = set()
    with asyncio.Runner() as runner:
        times = race(
            lambda: answers.add(run(blocking, **OURS, stream=stream).text),
            lambda: answers.add(runner.run(arun(waiting, **OURS, stream=stream)).text),
            lambda: answers.add(runner.run(theirs(waiting, stream))),
            rounds=3,
            clock=time.process_time,
        )
    assert len(answers) == 1
    return times


def measure() -> Iterator[Row]:
    jobs = (("fan-out of 1,000", standin.lowest(1000), 0.1), ("200 awaits", standin.lowest(200, one_by_one=True), 0.05))
    for title, scenario, target in jobs:
        with stand_in(scenario.program) as url:
            for stream in (False, True):
                *ours, peer = compared(url, stream)
                for name, seconds in zip(("run", "arun"), ours, strict=True):
                    yield f"{title}, {name}{', streamed' if stream else ''}: CPU / openai-agents", seconds, peer, target
