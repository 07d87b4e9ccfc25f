"""pydantic-ai, with its own Agent. It has no setting for PTC, so as it is the tools go through `extra_body`."""

import json
import sys
from pathlib import Path

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter, Tool, UsageLimits
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

MODEL, TURNS = "gpt-5.6-sol", 10
TASK, FOLLOW_UP = "Order 40 bolts, then tell me how many we will have.", "Thank you."
ASKS = "--approve" in sys.argv or "--deny" in sys.argv
SAVED, PAUSED = Path("paused.json"), 75  # after this exit code, run it again to give the decision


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

if "--as-is" in sys.argv:
    provider, settings = OpenAIProvider(), {"extra_body": {"tools": PTC_TOOLS}}
    if "--websocket" in sys.argv:
        settings["openai_transport"] = "websocket"
else:
    import ptc_lab

    http = ptc_lab.async_repairing(programmatic=["place_order", "get_stock"], state="ptc.db")
    provider = OpenAIProvider(http_client=http)
    settings = {}

agent = Agent(
    OpenAIResponsesModel(MODEL, provider=provider),
    tools=[Tool(place_order, requires_approval=ASKS), get_stock],
    output_type=[str, DeferredToolRequests],
    model_settings=settings,
)


async def drain(context, events):
    async for _ in events:
        pass


def converse(prompt=None, **earlier):
    handler = drain if "--stream" in sys.argv else None
    limits = UsageLimits(request_limit=TURNS)
    result = agent.run_sync(prompt, usage_limits=limits, event_stream_handler=handler, **earlier)
    if isinstance(result.output, DeferredToolRequests):
        waiting = [call.tool_call_id for call in result.output.approvals]
        SAVED.write_text(json.dumps([result.all_messages_json().decode(), waiting]))
        sys.exit(PAUSED)
    print(result.output)
    return result


if SAVED.exists():
    messages, waiting = json.loads(SAVED.read_text())
    SAVED.unlink()
    decisions = DeferredToolResults(approvals=dict.fromkeys(waiting, "--approve" in sys.argv))
    result = converse(message_history=ModelMessagesTypeAdapter.validate_json(messages), deferred_tool_results=decisions)
else:
    result = converse(TASK)
if "--again" in sys.argv:
    converse(FOLLOW_UP, message_history=result.all_messages())
