"""openai-agents, with its own Runner and its own support for PTC.

OPENAI_BASE_URL=<the stand-in's URL> OPENAI_API_KEY=none python with_openai_agents.py [--stream]
"""

import asyncio
import os
import sys

from agents import (
    Agent,
    MaxTurnsExceeded,
    OpenAIResponsesModel,
    ProgrammaticToolCallingTool,
    RunConfig,
    Runner,
    function_tool,
)
from openai import AsyncOpenAI
from pydantic import BaseModel

URL, MODEL, TURNS = os.environ["OPENAI_BASE_URL"], "gpt-5.6-sol", 4
TASK = "Order 40 bolts, then tell me how many we will have."


class Stock(BaseModel):
    sku: str
    units: int


class Order(Stock):
    order_id: str


@function_tool(allowed_callers=["direct", "programmatic"])
def place_order(sku: str, units: int) -> Order:
    """Buy more of a part."""
    print("place_order ran")
    return Order(order_id="order-1", sku=sku, units=units)


@function_tool(allowed_callers=["direct", "programmatic"])
def get_stock(sku: str) -> Stock:
    """Units of a part on the shelf."""
    return Stock(sku=sku, units=12)


async def main():
    model = OpenAIResponsesModel(MODEL, AsyncOpenAI(base_url=URL))
    agent = Agent(name="buyer", model=model, tools=[ProgrammaticToolCallingTool(), place_order, get_stock])
    options = {"max_turns": TURNS, "run_config": RunConfig(tracing_disabled=True)}
    if "--stream" in sys.argv:
        result = Runner.run_streamed(agent, TASK, **options)
        async for _ in result.stream_events():
            pass
    else:
        result = await Runner.run(agent, TASK, **options)
    print(result.final_output)


try:
    asyncio.run(main())
except MaxTurnsExceeded as error:
    print(error)
