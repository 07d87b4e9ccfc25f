"""pydantic-ai, with its own Agent. It has no setting for PTC, so the tools are declared through `extra_body`.

OPENAI_BASE_URL=<the stand-in's URL> OPENAI_API_KEY=none python with_pydantic_ai.py [--stream] [--workaround]
"""

import asyncio
import os
import sys

from pydantic_ai import Agent, UsageLimitExceeded, UsageLimits
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

URL, MODEL, TURNS = os.environ["OPENAI_BASE_URL"], "gpt-5.6-sol", 4
TASK = "Order 40 bolts, then tell me how many we will have."


def place_order(sku: str, units: int) -> dict:
    """Buy more of a part."""
    print("place_order ran")
    return {"order_id": "order-1", "sku": sku, "units": units}


def get_stock(sku: str) -> dict:
    """Units of a part on the shelf."""
    return {"sku": sku, "units": 12}


def shape(**types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(types), "additionalProperties": False}


PTC = {"type": "function", "strict": True, "allowed_callers": ["direct", "programmatic"]}
ORDER, STOCK = shape(order_id="string", sku="string", units="integer"), shape(sku="string", units="integer")
TOOLS = [
    {"type": "programmatic_tool_calling"},
    {**PTC, "name": "place_order", "parameters": shape(sku="string", units="integer"), "output_schema": ORDER},
    {**PTC, "name": "get_stock", "parameters": shape(sku="string"), "output_schema": STOCK},
]


class KeepsCaller(OpenAIResponsesModel):
    """The workaround, with openai_previous_response_id: the server keeps the program, and this copies `caller`."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.callers = {}

    def _process_provider_details(self, response):
        self.callers |= {
            item.call_id: item.caller.to_dict() for item in response.output if getattr(item, "caller", None)
        }

    async def _map_messages(self, *args, **kwargs):
        instructions, items = await super()._map_messages(*args, **kwargs)
        for item in items:
            if caller := self.callers.get(item.get("call_id")):
                item["caller"] = caller
        return instructions, items


async def main():
    kind, settings = OpenAIResponsesModel, {"extra_body": {"tools": TOOLS}}
    if "--workaround" in sys.argv:
        kind, settings = KeepsCaller, settings | {"openai_previous_response_id": "auto"}
    model = kind(MODEL, provider=OpenAIProvider(base_url=URL))
    agent = Agent(model, tools=[place_order, get_stock], model_settings=settings)
    limits = UsageLimits(request_limit=TURNS)
    if "--stream" in sys.argv:
        async with agent.run_stream(TASK, usage_limits=limits) as result:
            print(await result.get_output())
    else:
        print((await agent.run(TASK, usage_limits=limits)).output)


try:
    asyncio.run(main())
except UsageLimitExceeded as error:
    print(error)
