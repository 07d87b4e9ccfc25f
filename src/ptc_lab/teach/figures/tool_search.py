"""Lesson 9: a program needs a deferred tool, which is one that the model must load by searching for it."""

from ... import standin
from ...report.markup import Panes
from ...wire.decorator import tool
from ...wire.json_values import Json
from ..experiments import trial
from .refunds import READ_ONLY_PROGRAM, Shop


def render(search_first: bool) -> Panes:
    """Return the panes for a run in which the model does or does not search before it writes the program."""
    steps: list[Json] = []
    if search_first:
        steps.append({"search": ["get_ticket"]})
    steps.append({"program": READ_ONLY_PROGRAM})
    scenario = standin.script(*steps, task="What is ticket T1 worth?")

    get_ticket = tool(Shop().ticket, name="get_ticket", allowed_callers=["programmatic"], defer_loading=True)
    run = trial(scenario, tools=[get_ticket])
    program_output = run.items_of_type("program_output")[-1]
    return {
        "status": f"The program ends `{program_output['status']}`, with `{program_output['result']}`",
        "run": run.diagram(),
    }
