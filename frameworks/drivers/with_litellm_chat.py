"""litellm.completion, bridged to the Responses API. The loop is ours: the usual Chat Completions one.

OPENAI_BASE_URL=<the stand-in's URL> OPENAI_API_KEY=none python with_litellm_chat.py [--stream]
"""

import json
import os
import sys

import litellm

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


def ask(messages):
    # The tools are flat: from a tool nested under "function", the bridge leaves out allowed_callers.
    request = {"model": f"openai/responses/{MODEL}", "api_base": URL, "messages": messages, "tools": TOOLS}
    if "--stream" not in sys.argv:
        return litellm.completion(**request)
    return litellm.stream_chunk_builder(list(litellm.completion(**request, stream=True)))


messages = [{"role": "user", "content": TASK}]
for _ in range(TURNS):
    message = ask(messages).choices[0].message
    messages.append(message)
    if not message.tool_calls:
        print(message.content)
        break
    for call in message.tool_calls:
        output = json.dumps(FUNCTIONS[call.function.name](**json.loads(call.function.arguments)))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
