"""openai has no agent loop. This one is ours: it replays every item and copies `caller`, as the PTC guide asks.

OPENAI_BASE_URL=<the stand-in's URL> OPENAI_API_KEY=none python with_openai.py [--stream]
"""

import json
import os
import sys

from openai import OpenAI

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
FUNCTIONS = {"place_order": place_order, "get_stock": get_stock}
client = OpenAI(base_url=URL)


def ask(history):
    request = {"model": MODEL, "input": history, "tools": TOOLS, "store": False}
    if "--stream" not in sys.argv:
        return client.responses.create(**request)
    events = list(client.responses.create(**request, stream=True))
    return next(event.response for event in events if event.type == "response.completed")


history = [{"role": "user", "content": TASK}]
for _ in range(TURNS):
    response = ask(history)
    items = [item.to_dict() for item in response.output]  # model_dump() adds fields that the API never sent
    history += items
    calls = [item for item in items if item["type"] == "function_call"]
    for call in calls:
        output = json.dumps(FUNCTIONS[call["name"]](**json.loads(call["arguments"])))
        link = {key: call[key] for key in ("call_id", "caller") if key in call}
        history.append({"type": "function_call_output", "output": output, **link})
    if response.output_text and not calls:
        print(response.output_text)
        break
