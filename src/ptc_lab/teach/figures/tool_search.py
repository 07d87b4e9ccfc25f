"""Lesson 11: what the model sees of the reader's deferred tools around a search, and a program that needs one."""

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from ... import standin, today
from ...contract.deferred_tools import loaded_tools, without_deferred_tools
from ...report.markup import Figure, Panes, code, draw, note, pair
from ...report.sequence_diagram import diagram
from ...wire import responses
from ...wire.decorator import tool
from ...wire.json_values import Json
from ...wire.kinds import text_of
from ...wire.sdk_objects import error_message
from ...wire.tools import flatten_namespaces
from ..experiments import trial
from ..scenario_run import ScenarioRun
from ..watch import AgentSetup, watch_agent

BEFORE_SEARCH = "Before the search"
AFTER_SEARCH = "After the search"
NEXT_REQUEST = "In the next request"
MOMENTS = [BEFORE_SEARCH, AFTER_SEARCH, NEXT_REQUEST]

_TASK = "How many bolts do we have?"
_PROGRAM = 'text(await tools.get_stock({sku: "bolt"}));'
_SEARCH_STEP: Json = {"search": ["get_stock"]}
_CALL_STEP: Json = {"call": "get_stock", "arguments": {"sku": "bolt"}}

ToolSource = Callable[[], Any]
"""Returns the reader's tool definitions. It is called during the run, so that a renamed variable gives a note."""


class _Row(NamedTuple):
    """One tool or item in the model's context."""

    label: str
    detail: str


@cache
def example_run() -> ScenarioRun:
    """Return a run in which the model searches for a tool and calls it. It does not depend on the reader's cell."""
    get_stock = tool(standin.Warehouse().get_stock, defer_loading=True)
    return trial(standin.script(_SEARCH_STEP, _CALL_STEP, task=_TASK), tools=[get_stock])


def context_renderer(tools: ToolSource) -> Callable[..., Panes]:
    """Return the `render` function of the figure that shows the model's context, with each parser, at a moment."""
    lossy_run = _run_script(tools, today, _SEARCH_STEP, _CALL_STEP)
    fixed_run = _run_script(tools, responses, _SEARCH_STEP, _CALL_STEP)

    def render(moment: str) -> Panes:
        if not any(fixed_run.outputs):
            return {"status": "The model saw nothing, because the first request failed.", "run": _problem(fixed_run)}
        lossy_panel = _draw_context("With OpenHands' parser", lossy_run, moment)
        fixed_panel = _draw_context("With the fixed parser", fixed_run, moment)
        return {"status": _describe_moment(lossy_run, fixed_run, moment), "run": pair(lossy_panel, fixed_panel)}

    return render


def render_program(tools: ToolSource, *, search_first: bool) -> Panes:
    """Return the panes for a run in which the model does or does not search before it writes the program."""
    steps: list[Json] = [{"program": _PROGRAM}]
    if search_first:
        steps.insert(0, _SEARCH_STEP)
    run = _run_script(tools, responses, *steps)
    if run.problem:
        return {"status": "The program did not finish.", "run": _problem(run)}
    program_outputs = run.items_of_type("program_output")
    if not program_outputs:
        return {"status": "The model wrote no program.", "run": diagram(run.transcript)}

    ending = program_outputs[-1]
    listing = code(_PROGRAM, "js", title="The scripted model's program")
    result = code(ending["result"], "js", title="Its result")
    return {
        "status": f"The program ends with the status `{ending['status']}`.",
        "run": pair(draw("tool_search.program", listing, result), diagram(run.transcript)),
    }


def _run_script(tools: ToolSource, parser: ModuleType, *steps: Json) -> ScenarioRun:
    """Run a script with the reader's tools. The parser handles only the items, so both runs send the same tools."""

    def agent(setup: AgentSetup) -> str:
        history: list[Any] = [{"role": "user", "content": setup.question}]
        while True:  # `watch_agent` limits the number of requests.
            response = setup.client.responses.create(model=standin.MODEL, input=history, tools=tools(), store=False)
            if response.output_text:
                return response.output_text
            items = parser.parse_output(response)
            calls = [item for item in items if item.type == "function_call"]
            for call in calls:
                items.append(call.result(setup.warehouse.get_stock(**call.parsed_arguments)))
            history += parser.to_input(items)

    return watch_agent(agent, standin.script(*steps, task=_TASK))


def _problem(run: ScenarioRun) -> Figure:
    return note(run.problem or "The stand-in sent no items.")


def _items_at(run: ScenarioRun, moment: str) -> list[Json]:
    """Return the items in the model's context at one of the `MOMENTS`."""
    question: list[Json] = run.request(1)["input"]
    if moment == BEFORE_SEARCH:
        return question
    if moment == NEXT_REQUEST and len(run.transcript) > 1:
        next_input: list[Json] = run.request(2)["input"]
        return next_input
    return question + run.outputs[0]


def _rows_at(run: ScenarioRun, moment: str) -> list[_Row]:
    """Return the model's context at one of the `MOMENTS`: first the request's tools, and then the items."""
    tool_rows = [_tool_row(definition) for definition in run.request(1)["tools"]]
    return tool_rows + [_item_row(item) for item in _items_at(run, moment)]


def _tool_row(definition: Json) -> _Row:
    name = definition.get("name") or definition["type"]
    description = definition.get("description") or ""
    signatures = _signatures(without_deferred_tools([definition]))
    if signatures:
        return _Row(name, f"{description} Full schema: {signatures}")
    return _Row(name, description)


def _item_row(item: Json) -> _Row:
    item_type = item.get("type", "message")
    if item_type == "message":
        return _Row(item_type, text_of(item.get("content")))
    if item_type == "tool_search_output":
        return _Row(item_type, f"Full schema: {_signatures(loaded_tools([item]))}")
    if item_type == "function_call":
        namespace = f"namespace {item['namespace']}" if item.get("namespace") else "no namespace"
        return _Row(item_type, f"{item['name']}, with {namespace}")
    return _Row(item_type, text_of(item.get("output") or ""))


def _signatures(definitions: list[Json]) -> str:
    """Return the functions among some tools with their parameters, such as "get_stock(sku), get_price(sku)"."""
    signatures = []
    for _, definition in flatten_namespaces(definitions):
        if definition.get("type") == "function":
            properties = (definition.get("parameters") or {}).get("properties") or ()
            signatures.append(f"{definition['name']}({', '.join(map(str, properties))})")
    return ", ".join(signatures)


def _draw_context(title: str, run: ScenarioRun, moment: str) -> Figure:
    """Draw the context in two parts: the prefix that it shares with the moment before, and the rest."""
    rows = _rows_at(run, moment)
    prefix_length = 0
    if moment != BEFORE_SEARCH:
        earlier_rows = _rows_at(run, MOMENTS[MOMENTS.index(moment) - 1])
        for row, earlier_row in zip(rows, earlier_rows, strict=False):
            if row != earlier_row:
                break
            prefix_length += 1

    refusal = None
    if moment == NEXT_REQUEST and len(run.transcript) > 1:
        refusal = error_message(run.responses[1])
    return draw("tool_search.context", title, prefix=rows[:prefix_length], rest=rows[prefix_length:], refusal=refusal)


def _describe_moment(lossy_run: ScenarioRun, fixed_run: ScenarioRun, moment: str) -> str:
    lossy_count = len(loaded_tools(_items_at(lossy_run, moment)))
    fixed_count = len(loaded_tools(_items_at(fixed_run, moment)))
    if lossy_count == fixed_count:
        return f"Tools loaded by a search: {fixed_count}."
    return f"Tools loaded by a search: {lossy_count} with OpenHands' parser, and {fixed_count} with the fixed parser."
