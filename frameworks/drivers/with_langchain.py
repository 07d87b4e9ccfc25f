"""langchain-openai, in langchain's create_agent. `bind_tools` refuses the hosted tool, so `extra_body` has it.

OPENAI_BASE_URL=<the stand-in's URL> OPENAI_API_KEY=none python with_langchain.py [--stream] [--workaround]
"""

import os
import sys

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models import base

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

options = {"model": MODEL, "base_url": URL, "use_responses_api": True, "extra_body": {"tools": TOOLS}}
options["streaming"] = "--stream" in sys.argv


def with_workaround():
    """The server keeps the program, and a subclass copies `caller` to each output."""
    callers, convert = {}, base._convert_responses_chunk_to_generation_chunk

    def note_caller(event, *args, **kwargs):  # a streamed message has no `caller`, so take it from the event
        if event.type == "response.output_item.done" and getattr(event.item, "caller", None):
            callers[event.item.call_id] = event.item.caller.to_dict()
        return convert(event, *args, **kwargs)

    class KeepsCaller(ChatOpenAI):
        def _get_request_payload(self, input_, **kwargs):
            blocks = [block for message in input_ if message.type == "ai" for block in message.content]
            callers.update({block["call_id"]: block["caller"] for block in blocks if "caller" in block})
            payload = super()._get_request_payload(input_, **kwargs)
            for item in payload["input"]:
                if caller := callers.get(item.get("call_id")):
                    item["caller"] = caller
            return payload

    base._convert_responses_chunk_to_generation_chunk = note_caller
    return KeepsCaller(**options, use_previous_response_id=True)


model = with_workaround() if "--workaround" in sys.argv else ChatOpenAI(**options)
agent = create_agent(model, [place_order, get_stock], middleware=[ModelCallLimitMiddleware(run_limit=TURNS)])
print(agent.invoke({"messages": [{"role": "user", "content": TASK}]})["messages"][-1].text)
