"""langchain-openai, in create_agent. `bind_tools` refuses the hosted tool, so as it is `extra_body` has it."""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelCallLimitMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

MODEL, TURNS = "gpt-5.6-sol", 10
TASK, FOLLOW_UP = "Order 40 bolts, then tell me how many we will have.", "Thank you."
ASKS = "--approve" in sys.argv or "--deny" in sys.argv
SAVED, PAUSED = Path("paused.db"), 75  # after this exit code, run it again to give the decision
THREAD = {"configurable": {"thread_id": "1"}}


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
    model = ChatOpenAI(model=MODEL, use_responses_api=True, extra_body={"tools": PTC_TOOLS})
else:
    import ptc_lab

    http = ptc_lab.repairing(programmatic=["place_order", "get_stock"], state="ptc.db")
    model = ChatOpenAI(model=MODEL, use_responses_api=True, http_client=http)

if "--stream" in sys.argv:
    model.streaming = True


def converse(given):
    result = agent.invoke(given, THREAD)
    if result.get("__interrupt__"):
        sys.exit(PAUSED)
    print(result["messages"][-1].text)


with SqliteSaver.from_conn_string(str(SAVED)) as saver:
    middleware = [ModelCallLimitMiddleware(run_limit=TURNS), HumanInTheLoopMiddleware({"place_order": ASKS})]
    agent = create_agent(model, [place_order, get_stock], middleware=middleware, checkpointer=saver)
    if waiting := agent.get_state(THREAD).interrupts:
        decision = {"type": "approve" if "--approve" in sys.argv else "reject"}
        converse(Command(resume={"decisions": [decision for _ in waiting[0].value["action_requests"]]}))
    else:
        saver.delete_thread("1")
        converse({"messages": [{"role": "user", "content": TASK}]})
    if "--again" in sys.argv:
        converse({"messages": [{"role": "user", "content": FOLLOW_UP}]})
SAVED.unlink()
