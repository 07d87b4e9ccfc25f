"""Give the reader's function a client of the stand-in, and keep all that passes between them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import httpx2
import openai

from .. import standin
from ..standin.scenarios import choose
from ..transcript import Exchange
from ..user_input.exceptions import REFUSED, Stop
from ..wire.json_values import Json
from ..wire.kinds import has_program
from ..wire.tools import FunctionTool, to_tools
from .experiments import Edit, Trial
from .guard import attempt

MAX_REQUESTS, MAX_PROGRAMS = 80, 5


@dataclass(frozen=True)
class Bench:
    """All that an agent needs for one run."""

    client: openai.OpenAI
    question: str
    tools: list[Json]
    """The request's `tools`."""
    functions: dict[str, Callable[..., Json]]
    """By name. Each returns a dict."""
    warehouse: standin.Warehouse


@cache
def _definitions(names: tuple[str, ...], programs: bool) -> list[FunctionTool]:
    return standin.Warehouse().tools(*names, callers=["programmatic"] if programs else None)


def _as_dict(function: Callable[..., Any], /, **arguments: object) -> Json:
    result: Json = function(**arguments).model_dump()
    return result


def leading_to(client: openai.OpenAI, hop: Edit = dict) -> httpx2.MockTransport:
    """A transport that hands each request, edited by `hop`, to a client of the stand-in."""

    def relay(request: httpx2.Request) -> httpx2.Response:
        try:
            return client.post("/responses", body=hop(json.loads(request.content)), cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return error.response

    return httpx2.MockTransport(relay)


def watch(
    agent: Callable[[Bench], object],
    scenario: Callable[[], Any] | Any = "order",
    *,
    programs: bool = True,
    hop: Edit | None = None,
) -> Trial:
    """One seeded run. Pass what the reader's cells define through lambdas, so that even a renaming is only a note.

    `hop` edits each request after it has left the client, as a gateway might.
    """
    transcript: list[Exchange] = []
    warehouse = standin.Warehouse()

    def keep(exchange: Exchange) -> None:
        transcript.append(exchange)
        started = sum(has_program((each["response"] or {}).get("output", ())) for each in transcript)
        if len(transcript) >= MAX_REQUESTS or started >= MAX_PROGRAMS:
            raise Stop(f"We stopped your loop after {len(transcript)} requests. It has no limit of its own.")

    def work() -> object:
        chosen = choose(scenario() if callable(scenario) else scenario, None)
        tools = _definitions(tuple(name for name in chosen.tools if hasattr(warehouse, name)), programs)
        functions: dict[str, Callable[..., Json]] = {
            each.name: partial(_as_dict, getattr(warehouse, each.name)) for each in tools
        }
        client = standin.client(chosen, seed=0, record=keep)
        if hop:
            client = client.with_options(http_client=httpx2.Client(transport=leading_to(client, hop)))
        return agent(Bench(client, chosen.task, to_tools(tools), functions, warehouse))

    done = attempt(work)
    problem = done.problem or (None if transcript else "Your code sent no request, so there is nothing to draw.")
    if problem and problem.startswith(REFUSED):
        problem = None  # the run itself shows the refusal
    return Trial(list(transcript), len(warehouse.orders), str(getattr(done.value, "text", done.value) or ""), problem)


def watch_loop(
    agent: Callable[[], Callable[..., object]], scenario: Callable[[], Any] | Any = "order", *, programs: bool = True
) -> Trial:
    """For the loop of lessons 3 to 5: `agent(client, question, tools, functions)`."""
    return watch(
        lambda each: agent()(each.client, each.question, each.tools, each.functions), scenario, programs=programs
    )
