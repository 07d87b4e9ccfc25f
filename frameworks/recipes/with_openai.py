"""openai has no agent loop, so this one is ours. As it is, it copies `caller` by hand, as the PTC guide asks."""

import json
import sys

from openai import OpenAI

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
    client, tools, copied = OpenAI(), PTC_TOOLS, ["call_id", "caller"]
else:
    import ptc_lab

    client = OpenAI(http_client=ptc_lab.repairing(programmatic=["place_order", "get_stock"], state="ptc.db"))
    tools, copied = TOOLS, ["call_id"]


def ask(history):
    request = {"model": MODEL, "input": history, "tools": tools, "store": False}
    if "--stream" not in sys.argv:
        return client.responses.create(**request)
    events = list(client.responses.create(**request, stream=True))
    return next(event.response for event in events if event.type == "response.completed")


def converse(history):
    for _ in range(TURNS):
        response = ask(history)
        items = [item.to_dict() for item in response.output]  # model_dump() adds fields that the API never sent
        history += items
        calls = [item for item in items if item["type"] == "function_call"]
        if response.output_text and not calls:
            return response.output_text
        for call in calls:
            output = json.dumps(FUNCTIONS[call["name"]](**json.loads(call["arguments"])))
            link = {key: call[key] for key in copied if key in call}
            history.append({"type": "function_call_output", "output": output, **link})
    sys.exit("No answer within the turn limit.")


history = [{"role": "user", "content": TASK}]
print(converse(history))
if "--again" in sys.argv:
    print(converse([*history, {"role": "user", "content": FOLLOW_UP}]))
