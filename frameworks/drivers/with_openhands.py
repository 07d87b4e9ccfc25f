"""openhands-sdk, with its own Conversation. It cannot declare PTC, so the tools go through `litellm_extra_body`.

OPENAI_BASE_URL=<the stand-in's URL> OPENAI_API_KEY=none python with_openhands.py [--stream] [--workaround]
"""

import json
import os
import sys
import tempfile

from openhands.sdk import LLM, Action, Agent, Conversation, Observation, Tool, ToolDefinition, register_tool
from openhands.sdk.conversation.response_utils import get_agent_final_response
from openhands.sdk.tool import ToolExecutor
from pydantic import PrivateAttr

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


class PartAction(Action):
    sku: str


class OrderAction(PartAction):
    units: int


class JsonObservation(Observation):
    """Its text is JSON, which a tool with an output_schema must return."""


class Run(ToolExecutor):
    def __init__(self, function):
        self.function = function

    def __call__(self, action, conversation=None):
        return JsonObservation.from_text(json.dumps(self.function(**action.model_dump(exclude={"kind"}))))


class PlaceOrderTool(ToolDefinition):
    @classmethod
    def create(cls, conv_state):
        return [cls(description=place_order.__doc__, action_type=OrderAction, executor=Run(place_order))]


class GetStockTool(ToolDefinition):
    @classmethod
    def create(cls, conv_state):
        return [cls(description=get_stock.__doc__, action_type=PartAction, executor=Run(get_stock))]


class KeepsCaller(LLM):
    """The workaround: the server keeps the program, and a request that answers it has only outputs, with `caller`."""

    _last = PrivateAttr(None)

    def responses(self, messages, **kwargs):
        items = self._last.model_dump(exclude_none=True)["output"] if self._last else []
        callers = {item["call_id"]: item["caller"] for item in items if "caller" in item}
        self.litellm_extra_body.pop("input", None)
        if callers:
            kwargs["previous_response_id"] = self._last.id
            answers = [each for each in messages if each.tool_call_id in callers]
            outputs = [item for each in answers for item in each.to_responses_dict(vision_enabled=False)]
            self.litellm_extra_body["input"] = [item | {"caller": callers[item["call_id"]]} for item in outputs]
        result = super().responses(messages, **kwargs | {"store": True})
        self._last = result.raw_response
        return result


register_tool("place_order", PlaceOrderTool)
register_tool("get_stock", GetStockTool)
llm = (KeepsCaller if "--workaround" in sys.argv else LLM)(
    model=f"openai/{MODEL}",
    base_url=URL,
    api_key=os.environ["OPENAI_API_KEY"],
    stream="--stream" in sys.argv,
    litellm_extra_body={"tools": TOOLS},
)
agent = Agent(llm=llm, tools=[Tool(name="place_order"), Tool(name="get_stock")])
with tempfile.TemporaryDirectory() as workspace:
    conversation = Conversation(
        agent,
        workspace=workspace,
        max_iteration_per_run=TURNS,
        visualizer=None,
        token_callbacks=[lambda chunk: None],  # without one, it does not stream
    )
    conversation.send_message(TASK)
    conversation.run()
    print(get_agent_final_response(conversation.state.events))
    conversation.close()
