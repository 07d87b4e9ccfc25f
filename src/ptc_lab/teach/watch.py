"""Run the reader's agent against the stand-in, and record every request and response.

Whatever the agent does, the result is a run that a lesson can draw. An exception or an endless loop becomes the run's
`problem`.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import httpx2
import openai

from .. import standin
from ..standin.scenarios import choose_scenario
from ..transcript import Exchange
from ..wire.json_values import Json
from ..wire.kinds import has_program
from ..wire.tools import FunctionTool, to_tools
from .experiments import RequestEdit
from .guard import Attempt, attempt
from .scenario_run import ScenarioRun
from .user_errors import StopUserCode, describes_refusal

MAX_REQUESTS = 80
MAX_PROGRAMS = 5

ScenarioSource = str | standin.Scenario | Callable[[], Any]
"""A scenario, its name, or a function that returns either. Use a function if the reader's cell chooses the scenario."""


@dataclass(frozen=True)
class AgentSetup:
    """Everything that an agent needs for one run."""

    client: openai.OpenAI
    """A client that is connected to the stand-in."""
    question: str
    """The user's message."""
    tools: list[Json]
    """The tool definitions, as they go in a request."""
    functions: dict[str, Callable[..., Json]]
    """The Python function behind each tool, by name. Each returns a dict."""
    warehouse: standin.Warehouse
    """The warehouse that those functions work on."""


def watch_loop(
    agent: Callable[[], Callable[..., object]], scenario: ScenarioSource = "order", *, programs: bool = True
) -> ScenarioRun:
    """Run an agent loop of the form `agent(client, question, tools, functions)`, and record it.

    Pass the loop as `lambda: agent`. If the reader renames the function, the NameError is then raised during the run,
    where it becomes a note. With `programs=False`, the tools allow only direct calls.
    """

    def run_loop(setup: AgentSetup) -> object:
        loop = agent()
        return loop(setup.client, setup.question, setup.tools, setup.functions)

    return watch_agent(run_loop, scenario, programs=programs)


def watch_agent(
    agent: Callable[[AgentSetup], object],
    scenario: ScenarioSource = "order",
    *,
    programs: bool = True,
    edit_request: RequestEdit | None = None,
) -> ScenarioRun:
    """Run an agent that takes an `AgentSetup`, and record it. The run is seeded, so it is the same every time.

    `edit_request` changes each request after it has left the agent's client, as a gateway might.
    """
    recorder = _LimitedRecorder()
    warehouse = standin.Warehouse()

    def run_agent() -> object:
        # The scenario may come from the reader's cell, so choosing it can fail too.
        chosen_scenario = _resolve_scenario(scenario)
        client = standin.client(chosen_scenario, seed=0, record=recorder.record)
        if edit_request is not None:
            transport = forwarding_transport(client, edit_request)
            client = client.with_options(http_client=httpx2.Client(transport=transport))
        return agent(_create_setup(client, chosen_scenario, warehouse=warehouse, programs=programs))

    result = attempt(run_agent)
    transcript = list(recorder.transcript)  # A copy, because an agent that timed out may still be running.
    return ScenarioRun(
        transcript,
        order_count=len(warehouse.orders),
        text=_final_text(result.value),
        problem=_problem_to_show(result, transcript),
    )


def forwarding_transport(client: openai.OpenAI, edit_request: RequestEdit | None = None) -> httpx2.MockTransport:
    """Return an HTTP transport that passes each request on to a client of the stand-in, optionally after an edit."""

    def forward(request: httpx2.Request) -> httpx2.Response:
        body = json.loads(request.content)
        if edit_request is not None:
            body = edit_request(body)
        try:
            return client.post("/responses", body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return error.response

    return httpx2.MockTransport(forward)


class _LimitedRecorder:
    """Records the exchanges of a run, and stops an agent that sends too many requests or keeps restarting."""

    def __init__(self) -> None:
        self.transcript: list[Exchange] = []
        self._program_count = 0

    def record(self, exchange: Exchange) -> None:
        """Add an exchange to the transcript. Raise StopUserCode if the run has reached a limit."""
        self.transcript.append(exchange)
        response = exchange["response"] or {}
        if has_program(response.get("output", ())):
            self._program_count += 1

        request_count = len(self.transcript)
        if request_count >= MAX_REQUESTS or self._program_count >= MAX_PROGRAMS:
            raise StopUserCode(f"We stopped your loop after {request_count} requests. It has no limit of its own.")


def _resolve_scenario(source: ScenarioSource) -> standin.Scenario:
    if callable(source):
        return choose_scenario(source(), None)
    return choose_scenario(source, None)


def _create_setup(
    client: openai.OpenAI, scenario: standin.Scenario, *, warehouse: standin.Warehouse, programs: bool
) -> AgentSetup:
    """Give the agent those of the warehouse's tools that the scenario uses."""
    tool_names = tuple(name for name in scenario.tools if hasattr(warehouse, name))
    tools = _define_tools(tool_names, programs)

    functions: dict[str, Callable[..., Json]] = {}
    for tool in tools:
        method = getattr(warehouse, tool.name)
        functions[tool.name] = partial(_call_and_dump, method)

    return AgentSetup(
        client=client, question=scenario.task, tools=to_tools(tools), functions=functions, warehouse=warehouse
    )


@cache
def _define_tools(names: tuple[str, ...], programs: bool) -> list[FunctionTool]:
    """Define the warehouse's tools. This is cached because deriving their schemas is slow, and a figure runs often."""
    callers = ["programmatic"] if programs else None
    return standin.Warehouse().tools(*names, callers=callers)


def _call_and_dump(method: Callable[..., Any], /, **arguments: object) -> Json:
    """Call a method that returns a pydantic model, and return the result as a dict."""
    result: Json = method(**arguments).model_dump()
    return result


def _final_text(return_value: object) -> str:
    """Return the final message from what the agent returned: the text itself, or a result that has a `text`."""
    text = getattr(return_value, "text", return_value)
    if not text:
        return ""
    return str(text)


def _problem_to_show(result: Attempt[object], transcript: list[Exchange]) -> str | None:
    """Return the note to show with the run, if it needs one."""
    if result.problem:
        if describes_refusal(result.problem):
            return None  # The diagram shows the refusal already.
        return result.problem
    if not transcript:
        return "Your code sent no request, so there is nothing to draw."
    return None
