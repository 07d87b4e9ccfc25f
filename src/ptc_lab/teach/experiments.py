"""Run a scenario on the stand-in with the library's own loop, and break the run on purpose.

The library's parser never loses anything. To show what a loss does, pass `trial` a function such as `drop_program`,
which edits each request just before it is sent.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

import openai

from .. import standin
from ..loop import run
from ..standin.scenarios import choose_scenario
from ..wire.errors import TurnLimitError
from ..wire.json_values import Json
from ..wire.sdk_objects import without
from ..wire.tools import HOSTED_TOOL_TYPE
from .scenario_run import ScenarioRun

RequestEdit = Callable[[Json], Json]
"""Takes the body of a request, and returns the body to send instead."""


def trial(
    scenario: str | standin.Scenario = "order",
    *edits: RequestEdit,
    callers: Sequence[str] | None = ("direct", "programmatic"),
    note_words: int = 0,
    **options: Any,
) -> ScenarioRun:
    """Run a scenario on the stand-in, and apply the edits to every request.

    `callers` is each tool's `allowed_callers`, and `note_words` is the length of the notes in a stock record. Other
    options go to `ptc_lab.run`.

    The run is seeded, so it is the same every time. A refused request or the turn limit does not raise an error,
    because lessons show those runs too.
    """
    chosen_scenario = choose_scenario(scenario, None)
    warehouse = standin.Warehouse(note_words)
    default_options: dict[str, Any] = {
        "tools": warehouse.tools(*chosen_scenario.tools, callers=callers),
        "max_turns": 3,
        "max_restarts": 99,  # Let a restart happen, so that the lesson can show it.
    }
    options = default_options | options

    def apply_edits(request: Json) -> Json:
        for edit in edits:
            request = edit(request)
        return request

    client = standin.client(chosen_scenario, seed=0)
    try:
        result = run(client, model=standin.MODEL, input=chosen_scenario.task, before_request=apply_edits, **options)
    except (TurnLimitError, openai.APIStatusError) as error:
        transcript = vars(error)["transcript"]  # `run` attaches the transcript to the error.
        return ScenarioRun(transcript, order_count=len(warehouse.orders))
    return ScenarioRun(result.transcript, order_count=len(warehouse.orders), text=result.text)


def program_trial(code: str, **options: Any) -> ScenarioRun:
    """Run a `trial` in which the scripted model writes this JavaScript program."""
    return trial(choose_scenario(None, code), **options)


def fetch_output(client: openai.OpenAI, request: Json) -> list[Json]:
    """Send one request to the stand-in, and return the response's `output` as plain dicts."""
    body = {"model": standin.MODEL, **request}
    response: Any = client.post("/responses", body=body, cast_to=object)
    output: list[Json] = response["output"]
    return output


def drop_program(request: Json) -> Json:
    """Return the request without its `program` items, as a parser that does not know that type would send it."""
    items = [item for item in request["input"] if item.get("type") != "program"]
    return {**request, "input": items}


def drop_caller(request: Json) -> Json:
    """Return the request with the `caller` removed from every item."""
    items = [without(item, "caller") for item in request["input"]]
    return {**request, "input": items}


def send_plain_text(request: Json) -> Json:
    """Return the request with each tool result written as plain text, such as "sku is bolt, units is 12"."""
    items = []
    for item in request["input"]:
        if "output" in item:
            item = {**item, "output": _to_plain_text(item["output"])}
        items.append(item)
    return {**request, "input": items}


def _to_plain_text(json_object: str) -> str:
    fields = json.loads(json_object)
    return ", ".join(f"{key} is {value}" for key, value in fields.items())


def without_hosted_tool(tools: list[Json]) -> list[Json]:
    """Return the tool definitions without the hosted tool, which is the one that turns PTC on."""
    return [tool for tool in tools if tool["type"] != HOSTED_TOOL_TYPE]


def with_hosted_tool(tools: list[Json]) -> list[Json]:
    """Return the tool definitions with the hosted tool at the end, even if programs may call none of them."""
    return [*without_hosted_tool(tools), {"type": HOSTED_TOOL_TYPE}]
