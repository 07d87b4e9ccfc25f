"""openhands-sdk, with its own Conversation. It cannot declare PTC, so as it is `litellm_extra_body` has the tools."""

import json
import os
import shutil
import sys
from pathlib import Path
from uuid import UUID

from openhands.sdk import LLM, Action, Agent, Conversation, Observation, Tool, ToolDefinition, register_tool
from openhands.sdk.conversation.response_utils import get_agent_final_response
from openhands.sdk.security import ConfirmRisky, SecurityAnalyzerBase, SecurityRisk
from openhands.sdk.tool import ToolExecutor

PROXY_URL = os.environ["OPENAI_BASE_URL"]  # what `ptc-lab proxy` prints; `ptc-lab test --repair` sets it
MODEL, TURNS = "gpt-5.6-sol", 10
TASK, FOLLOW_UP = "Order 40 bolts, then tell me how many we will have.", "Thank you."
ASKS = "--approve" in sys.argv or "--deny" in sys.argv
SAVED, PAUSED = Path("paused-conversation"), 75  # after this exit code, run it again to give the decision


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


class OrdersAreRisky(SecurityAnalyzerBase):
    """Only an order needs approval."""

    def security_risk(self, action):
        return SecurityRisk.HIGH if action.tool_name == "place_order" else SecurityRisk.LOW


options = {"model": f"openai/{MODEL}", "api_key": os.environ["OPENAI_API_KEY"], "stream": "--stream" in sys.argv}
if "--as-is" in sys.argv:
    llm = LLM(base_url=os.environ["OPENAI_BASE_URL"], litellm_extra_body={"tools": PTC_TOOLS}, **options)
else:
    llm = LLM(base_url=PROXY_URL, **options)

register_tool("place_order", PlaceOrderTool)
register_tool("get_stock", GetStockTool)
conversation = Conversation(
    Agent(llm=llm, tools=[Tool(name="place_order"), Tool(name="get_stock")]),
    workspace=Path.cwd(),
    persistence_dir=SAVED if ASKS else None,
    conversation_id=UUID(int=1),
    max_iteration_per_run=TURNS,
    visualizer=None,
    token_callbacks=[lambda chunk: None],  # without one, it does not stream
)


def waiting():
    return conversation.state.execution_status == "waiting_for_confirmation"


def converse():
    conversation.run()  # this approves whatever waits
    if waiting():
        sys.exit(PAUSED)
    print(get_agent_final_response(conversation.state.events))


if ASKS:
    conversation.set_security_analyzer(OrdersAreRisky())
    conversation.set_confirmation_policy(ConfirmRisky())
if not waiting():
    conversation.send_message(TASK)
elif "--deny" in sys.argv:
    conversation.reject_pending_actions()
converse()
if "--again" in sys.argv:
    conversation.send_message(FOLLOW_UP)
    converse()
conversation.close()
if ASKS:
    shutil.rmtree(SAVED)
