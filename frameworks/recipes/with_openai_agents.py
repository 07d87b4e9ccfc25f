"""openai-agents, with its own Runner. As it is, it uses its own support for PTC."""

import asyncio
import sys
from pathlib import Path

from agents import Agent, OpenAIResponsesModel, ProgrammaticToolCallingTool, RunConfig, Runner, RunState, function_tool
from agents.models.openai_responses import OpenAIResponsesWSModel
from openai import AsyncOpenAI
from pydantic import BaseModel

MODEL, TURNS = "gpt-5.6-sol", 10
TASK, FOLLOW_UP = "Order 40 bolts, then tell me how many we will have.", "Thank you."
ASKS = "--approve" in sys.argv or "--deny" in sys.argv
SAVED, PAUSED = Path("paused.json"), 75  # after this exit code, run it again to give the decision


class Stock(BaseModel):
    sku: str
    units: int


class Order(Stock):
    order_id: str


if "--as-is" in sys.argv:
    client = AsyncOpenAI()
    hosted, options = [ProgrammaticToolCallingTool()], {"allowed_callers": ["direct", "programmatic"]}
else:
    import ptc_lab

    # Give each tool's return type. The SDK sends str(model), which becomes JSON only with a schema.
    http = ptc_lab.async_repairing(programmatic={"place_order": Order, "get_stock": Stock}, state="ptc.db")
    client = AsyncOpenAI(http_client=http)
    hosted, options = [], {}


@function_tool(needs_approval=ASKS, **options)
def place_order(sku: str, units: int) -> Order:
    """Buy more of a part."""
    print("place_order ran")
    return Order(order_id="order-1", sku=sku, units=units)


@function_tool(**options)
def get_stock(sku: str) -> Stock:
    """Units of a part on the shelf."""
    return Stock(sku=sku, units=12)


model_class = OpenAIResponsesWSModel if "--websocket" in sys.argv else OpenAIResponsesModel
agent = Agent(name="buyer", model=model_class(MODEL, client), tools=[*hosted, place_order, get_stock])


async def converse(given):
    settings = {"max_turns": TURNS, "run_config": RunConfig(tracing_disabled=True)}
    if "--stream" in sys.argv:
        result = Runner.run_streamed(agent, given, **settings)
        async for _ in result.stream_events():
            pass
    else:
        result = await Runner.run(agent, given, **settings)
    if result.interruptions:
        SAVED.write_text(result.to_state().to_string(), encoding="utf-8")
        sys.exit(PAUSED)
    print(result.final_output)
    return result


async def main():
    given = TASK
    if SAVED.exists():
        given = await RunState.from_string(agent, SAVED.read_text(encoding="utf-8"))
        SAVED.unlink()
        for each in given.get_interruptions():
            (given.approve if "--approve" in sys.argv else given.reject)(each)
    result = await converse(given)
    if "--again" in sys.argv:
        await converse([*result.to_input_list(), {"role": "user", "content": FOLLOW_UP}])


asyncio.run(main())
