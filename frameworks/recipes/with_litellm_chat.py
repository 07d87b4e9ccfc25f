"""litellm.completion, bridged to the Responses API. The loop is ours: the usual Chat Completions one."""

import json
import os
import sys

import litellm

PROXY_URL = os.environ["OPENAI_BASE_URL"]  # what `ptc-lab proxy` prints; `ptc-lab test --repair` sets it
MODEL, TURNS = "gpt-5.6-sol", 10
TASK, FOLLOW_UP = "Order 40 bolts, then tell me how many we will have.", "Thank you."


def place_order(sku: str, units: int) -> dict:
    """Buy more of a part."""
    print("place_order ran")
    return {"order_id": "order-1", "sku": sku, "units": units}


def get_stock(sku: str) -> dict:
    """Units of a part on the shelf."""
    return {"sku": sku, "units": 12}


def declare(name, **types):
    schema = {"type": "object", "properties": {key: {"type": kind} for key, kind in types.items()}}
    return {"type": "function", "name": name, "parameters": schema, "strict": False}


TOOLS = [declare("place_order", sku="string", units="integer"), declare("get_stock", sku="string")]
PTC = {"allowed_callers": ["direct", "programmatic"], "output_schema": {"type": "object"}}
PTC_TOOLS = [{"type": "programmatic_tool_calling"}, *(each | PTC for each in TOOLS)]
FUNCTIONS = {"place_order": place_order, "get_stock": get_stock}

if "--as-is" in sys.argv:
    tools = PTC_TOOLS  # flat: from a tool nested under "function", the bridge leaves out allowed_callers
else:
    litellm.api_base = PROXY_URL
    tools = [{"type": "function", "function": {key: each[key] for key in ("name", "parameters")}} for each in TOOLS]


def ask(messages):
    request = {"model": f"openai/responses/{MODEL}", "messages": messages, "tools": tools}
    if "--stream" not in sys.argv:
        return litellm.completion(**request)
    return litellm.stream_chunk_builder(list(litellm.completion(**request, stream=True)))


def converse(messages):
    for _ in range(TURNS):
        message = ask(messages).choices[0].message
        messages.append(message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            output = json.dumps(FUNCTIONS[call.function.name](**json.loads(call.function.arguments)))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
    sys.exit("No answer within the turn limit.")


messages = [{"role": "user", "content": TASK}]
print(converse(messages))
if "--again" in sys.argv:
    print(converse([*messages, {"role": "user", "content": FOLLOW_UP}]))
