"""Lesson 2's figure: who may call each of the reader's tools, found by trying it on the stand-in."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import openai

from ... import standin, today
from ...report.markup import Figure, Panes, as_json, code, draw, note, pair
from ...standin.scenarios import Scenario, Steps
from ...wire.json_values import Json
from ...wire.kinds import awaiting, calling_program
from ...wire.responses import parse_output, to_input
from ...wire.sdk_objects import without
from ...wire.tools import HOSTED, flatten, script_name
from ..experiments import with_hosted_tool
from ..guard import attempt

MAX_TOOLS = 8
_PTC_KEYS = ("allowed_callers", "output_schema", HOSTED)

VARIANTS: dict[str, Callable[[list[Json]], list[Json]]] = {
    "As written": list,
    "No hosted tool": lambda tools: with_hosted_tool(tools, False),
    "No allowed_callers": lambda tools: [without(each, "allowed_callers") for each in tools],
    "No output_schema": lambda tools: [without(each, "output_schema") for each in tools],
    "Through OpenHands": today.to_tools,
}


@dataclass(frozen=True)
class Access:
    name: str
    direct: bool
    gets: str | None
    """The JavaScript type that a program receives from the tool, if it may call it."""

    @property
    def program(self) -> bool:
        return self.gets is not None

    @property
    def sentence(self) -> str:
        program = f"A program can call `{self.name}`, and gets {'an' if self.gets == 'object' else 'a'} {self.gets}."
        first = program if self.program else f"No program can call `{self.name}`."
        return f"{first} The model {'can' if self.direct else 'cannot'} call it directly."


def _scenario(name: str, tool: Json) -> Scenario:
    """A model that wants this tool, through a program if it may."""

    def direct() -> Steps:
        return (yield [(name, {})])

    argument = "''" if tool["type"] == "custom" else "{}"
    return Scenario(name, "", (name,), f"text(typeof await tools[{json.dumps(name)}]({argument}))", direct, str)


def _output(client: openai.OpenAI, history: list[Json], tools: list[Json]) -> list[Json]:
    body = {"model": standin.MODEL, "input": history, "tools": tools, "store": False}
    output: list[Json] = client.post("/responses", body=body, cast_to=object)["output"]  # type: ignore[index]
    return output


def access(tools: list[Json], namespace: str | None, tool: Json) -> Access:
    name = script_name(namespace, tool)
    client, question = standin.client(_scenario(name, tool), seed=0), [{"role": "user", "content": "Go."}]
    direct, gets = False, None
    with suppress(openai.BadRequestError):
        direct = bool(awaiting(_output(client, question, with_hosted_tool(tools, False))))
    with suppress(openai.BadRequestError):
        output = _output(client, question, tools)
        if calling_program(output[-1]):
            call: Any = parse_output(output)[-1]
            gets = _output(client, [*question, *output, *to_input([call.result({})])], tools)[0]["result"]
    return Access(name, direct, gets)


def tried(tools: Callable[[], Any], ask: Callable[..., object], variant: str) -> Panes:
    """The reader's `tools`, varied, sent through their `ask(client, tools)`."""

    def work() -> tuple[list[Json], list[Access]]:
        given = tools()
        if not isinstance(given, list | tuple) or not all(isinstance(each, dict) for each in given):
            raise TypeError("TOOLS should be a list of dicts")
        sent: list[Any] = []
        ask(standin.client(program="text(1)", seed=0, record=sent.append), VARIANTS[variant](list(given)))
        really = (sent[0]["request"].get("tools") or []) if sent else []
        own = [
            (space, each)
            for space, each in flatten(really)
            if each["type"] in ("function", "custom") and "name" in each
        ]
        return really, [access(really, space, each) for space, each in own[:MAX_TOOLS]]

    done = attempt(work)
    if done.value is None or not done.value[1]:
        problem = done.problem or "No function tool with a name was sent, so there is nothing to call."
        return {"status": "Nothing could be tried.", "json": note(problem)}
    sent, found = done.value
    return {"status": found[0].sentence, "json": pair(draw("parts.access", found), _listing(sent))}


def _listing(tools: list[Json]) -> Figure:
    lines = as_json(tools, 64).split("\n")
    marked = [number for number, line in enumerate(lines, 1) if any(key in line for key in _PTC_KEYS)]
    return code("\n".join(lines), "json", mark=marked, title="The request's tools")
