"""tessaract has no agent loop. This one is ours, and takes the steps that its README gives.

OPENAI_BASE_URL=<the stand-in's URL> OPENAI_API_KEY=none python with_tessaract.py [--stream] [--workaround]
"""

import os
import sys

from tessaract import FunctionTool, FunctionToolResult, OpenAIProvider, ProviderTool, Tessaract, UserMessage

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


def declare(function, takes, gives):
    options = {"allowed_callers": ["direct", "programmatic"], "output_schema": gives}
    return FunctionTool(
        name=function.__name__, description=function.__doc__, input_schema=takes, provider_options=options
    )


TOOLS = [
    ProviderTool(provider="openai", definition={"type": "programmatic_tool_calling"}),
    declare(place_order, shape(sku="string", units="integer"), shape(order_id="string", sku="string", units="integer")),
    declare(get_stock, shape(sku="string"), shape(sku="string", units="integer")),
]
FUNCTIONS = {"place_order": place_order, "get_stock": get_stock}
client = Tessaract(providers={"oai": OpenAIProvider(base_url=URL)})


def ask(history):
    request = {"model": f"oai/{MODEL}", "input": history, "tools": TOOLS}
    if "--stream" not in sys.argv:
        return client.send(**request)
    events = list(client.send(**request, stream=True))
    return next(event.response for event in events if event.type == "response.completed")


history = [UserMessage(content=TASK)]
for _ in range(TURNS):
    response = ask(history)
    history += response.output
    calls = [item for item in response.output if item.type == "function_call"]
    if not calls:
        print(response.output_text)
        break
    for call in calls:
        result = FUNCTIONS[call.name](**call.arguments)
        options = {"caller": call.raw.caller} if "--workaround" in sys.argv else {}
        history.append(FunctionToolResult(call_id=call.call_id, result=result, provider_options=options))
