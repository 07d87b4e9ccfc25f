"""tessaract has no agent loop. This one is ours, and takes the steps that its README gives."""

import sys

from tessaract import FunctionTool, FunctionToolResult, OpenAIProvider, ProviderTool, Tessaract, UserMessage

MODEL, TURNS = "gpt-5.6-sol", 10
TASK, FOLLOW_UP = "Order 40 bolts, then tell me how many we will have.", "Thank you."


def place_order(sku: str, units: int) -> dict:
    """Buy more of a part."""
    print("place_order ran")
    return {"order_id": "order-1", "sku": sku, "units": units}


def get_stock(sku: str) -> dict:
    """Units of a part on the shelf."""
    return {"sku": sku, "units": 12}


def declare(function, **types):
    properties = {key: {"type": kind} for key, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types), "additionalProperties": False}
    return FunctionTool(name=function.__name__, description=function.__doc__, input_schema=schema, **options)


if "--as-is" in sys.argv:
    provider = OpenAIProvider()
    hosted = [ProviderTool(provider="openai", definition={"type": "programmatic_tool_calling"})]
    options = {"provider_options": {"allowed_callers": ["direct", "programmatic"], "output_schema": {"type": "object"}}}
else:
    import ptc_lab

    http = ptc_lab.repairing(programmatic=["place_order", "get_stock"], state="ptc.db")
    provider = OpenAIProvider(provider_args={"http_client": http})
    hosted, options = [], {}

TOOLS = [*hosted, declare(place_order, sku="string", units="integer"), declare(get_stock, sku="string")]
FUNCTIONS = {"place_order": place_order, "get_stock": get_stock}
client = Tessaract(providers={"oai": provider})


def ask(history):
    request = {"model": f"oai/{MODEL}", "input": history, "tools": TOOLS}
    if "--stream" not in sys.argv:
        return client.send(**request)
    events = list(client.send(**request, stream=True))
    return next(event.response for event in events if event.type == "response.completed")


def converse(history):
    for _ in range(TURNS):
        response = ask(history)
        history += response.output
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        for call in calls:
            history.append(FunctionToolResult(call_id=call.call_id, result=FUNCTIONS[call.name](**call.arguments)))
    sys.exit("No answer within the turn limit.")


history = [UserMessage(content=TASK)]
print(converse(history))
if "--again" in sys.argv:
    print(converse([*history, UserMessage(content=FOLLOW_UP)]))
