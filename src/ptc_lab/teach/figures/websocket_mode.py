"""Lesson 12: what a loop on a socket uploads, and what happens to it when the socket drops.

The reader's loop is `agent(client, question, tools, functions, parser)`. It comes as `lambda: agent`, as for
`watch_loop`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import httpx2
import openai

import ptc_lab

from ... import standin, today
from ...report.markup import Figure, Panes, draw, note, pair
from ...standin.api import DropSocket
from ...standin.socket_connection import is_pause
from ...wire.json_values import Json, dumps
from ...wire.kinds import CALL_TYPES, final_messages, has_program, input_items
from ...wire.sdk_objects import error_message
from ..scenario_run import ScenarioRun
from ..user_errors import StopUserCode
from ..watch import watch_loop
from .loop_parts import answer, run_tool

AgentSource = Callable[[], Callable[..., object]]
Functions = dict[str, Callable[..., object]]

MAX_PAUSES = 40

DROPS: dict[str, DropSocket] = {"never": False, "at pause 1": [1], "at pause 2": [2], "at every pause": True}
"""When the reader can drop the socket. The program of the scenario "order" has two pauses."""

_OPENHANDS = "OpenHands' parser"
_FIXED = "The fixed parser"


def _watch(agent: AgentSource, parser: object, scenario: Any = "order", drop_socket: DropSocket = False) -> ScenarioRun:
    def with_parser(*arguments: object) -> object:
        return agent()(*arguments, parser)

    return watch_loop(lambda: with_parser, scenario, drop_socket=drop_socket)


# The upload


def upload(agent: AgentSource, pauses: Callable[[], object]) -> Figure:
    """Draw the size of each request for a program with this many pauses: over HTTP, and with the reader's loop."""
    run = _watch(agent, ptc_lab, lambda: _sequential_scenario(pauses()))
    problem = _problem_of(run)
    if problem:
        return note(problem)
    if not _has_finished(run):
        return note(f"Your loop ended after response {len(run.transcript)}, before the final message.")

    http_sizes = _http_request_sizes(pauses())
    loop_sizes = _request_sizes(run)
    title = "Your loop, on a socket"
    if run.request(1).get("type") != "response.create":
        title = "Your loop, which uses no socket"

    draw_sizes = partial(draw, "websocket_mode.upload", largest=max(http_sizes + loop_sizes))
    return pair(
        draw_sizes(title="HTTP, with the whole history each time", look="call", sizes=http_sizes),
        draw_sizes(title=title, look="answer", sizes=loop_sizes),
    )


def _sequential_scenario(pauses: object) -> standin.Scenario:
    if not isinstance(pauses, int) or not 1 <= pauses <= MAX_PAUSES:
        raise StopUserCode(f"PAUSES must be a whole number from 1 to {MAX_PAUSES}.")
    return standin.lowest(pauses, one_by_one=True)


def _request_sizes(run: ScenarioRun) -> list[int]:
    """Return the bytes of each request's JSON. Headers are not counted."""
    return [len(dumps(exchange["request"]).encode()) for exchange in run.transcript]


@cache
def _http_request_sizes(pauses: int) -> list[int]:
    return _request_sizes(watch_loop(lambda: _http_loop, _sequential_scenario(pauses)))


def _http_loop(client: openai.OpenAI, question: str, tools: list[Json], functions: Functions) -> None:
    """Send the requests of lesson 3's loop. `post` is used because `responses.create` is slow on a long history."""
    history: list[Json] = [{"role": "user", "content": question}]
    while True:
        body = {"model": standin.MODEL, "input": history, "tools": tools, "store": False}
        output = client.post("/responses", body=body, cast_to=httpx2.Response).json()["output"]
        if final_messages(output):
            return
        history += output + _run_calls(output, functions)


def _run_calls(items: list[Json], functions: Functions) -> list[Json]:
    return [answer(item, run_tool(item, functions)) for item in items if item["type"] == "function_call"]


# The drop


@cache
def reaction_to_a_drop() -> Literal["resumes", "refuses", "starts over"]:
    """Return what the API does with the history that OpenHands' parser kept, if the socket drops at the first pause.

    This is the answer to the lesson's prediction, so it does not use the reader's loop.
    """

    def replay_once(client: openai.OpenAI, question: str, tools: list[Json], functions: Functions) -> None:
        history: list[Any] = [{"role": "user", "content": question}]
        request: Any = {"model": standin.MODEL, "tools": tools, "store": False}
        with client.responses.connect() as socket:
            socket.response.create(input=history, **request)
            response = next(event.response for event in socket if event.type == "response.completed")
        history += today.to_input(today.parse_output(response))
        history += _run_calls([item.to_dict() for item in response.output], functions)
        with client.responses.connect() as socket:
            socket.response.create(input=history, **request)

    run = watch_loop(lambda: replay_once, drop_socket=[1])
    if error_message(run.responses[1]):
        return "refuses"
    if has_program(run.outputs[1]):
        return "starts over"
    return "resumes"


@dataclass(frozen=True, kw_only=True)
class SocketStep:
    """One exchange, as the figure shows it. Backticks in its texts mark code."""

    request: str
    lacks_program: bool
    """Whether the request replays a history that should hold a program, and does not."""
    response: str
    is_restart: bool
    error: str | None
    drops_socket: bool
    """Whether the socket was dropped after the response."""


def render_drop(agent: AgentSource, drop: str) -> Panes:
    """Return the panes that show the reader's loop with each parser. `drop` is a key of `DROPS`."""
    drop_socket = DROPS[drop]
    lossy_run = _watch(agent, today, drop_socket=drop_socket)
    fixed_run = _watch(agent, ptc_lab, drop_socket=drop_socket)
    if not lossy_run.transcript and not fixed_run.transcript:
        return {"status": "The loop above has a problem.", "runs": note(fixed_run.problem)}

    status = f"With OpenHands' parser, the run {_ending(lossy_run)}. With the fixed parser, it {_ending(fixed_run)}."
    panels = pair(_draw_run(_OPENHANDS, lossy_run, drop_socket), _draw_run(_FIXED, fixed_run, drop_socket))
    return {"status": status, "runs": panels}


def _draw_run(title: str, run: ScenarioRun, drop_socket: DropSocket) -> Figure:
    problem = None
    if not _refusal_of(run):  # the last step shows a refusal
        problem = _problem_of(run)
    return draw(
        "websocket_mode.run",
        title=title,
        steps=_steps(run, drop_socket),
        problem=problem,
        order_count=run.order_count,
        is_good=_has_finished(run) and run.order_count == 1 and not problem,
    )


def _steps(run: ScenarioRun, drop_socket: DropSocket) -> list[SocketStep]:
    steps = []
    pause_count = 0
    has_started = False
    for number, output in enumerate(run.outputs, start=1):
        request = run.request(number)
        items = input_items(request.get("input") or [])
        is_replay = number > 1 and not request.get("previous_response_id")

        drops_socket = False
        was_stopped_here = run.was_stopped and number == len(run.transcript)
        if request.get("type") == "response.create" and is_pause(output) and not was_stopped_here:
            pause_count += 1
            drops_socket = drop_socket if isinstance(drop_socket, bool) else pause_count in drop_socket

        error = error_message(run.responses[number - 1])
        steps.append(
            SocketStep(
                request=_describe_request(request, items, is_replay=is_replay),
                lacks_program=is_replay and has_started and not error and not has_program(items),
                response=_describe_output(output, has_started=has_started),
                is_restart=has_started and has_program(output),
                error=_without_prefix(error) if error else None,
                drops_socket=drops_socket,
            )
        )
        has_started = has_started or has_program(output)
    return steps


def _describe_request(request: Json, items: Sequence[object], *, is_replay: bool) -> str:
    noun = "item" if len(items) == 1 else "items"
    if request.get("previous_response_id"):
        return f"The last response's id, and {len(items)} {noun}"
    if is_replay:
        return f"The loop's own history, {len(items)} {noun}"
    return "The question"


def _describe_output(output: list[Json], *, has_started: bool) -> str:
    names = " and ".join(f"`{item['name']}`" for item in output if item["type"] in CALL_TYPES)
    if final_messages(output):
        return "The final message"
    if not names:
        return "No call, and no message"
    if not is_pause(output):
        return f"The model calls {names} directly"
    if not has_program(output):
        return f"The program goes on, and calls {names}"
    if has_started:
        return f"A new program calls {names} again"
    return f"A `program` starts, and calls {names}"


def _ending(run: ScenarioRun) -> str:
    """Say how a run ended, in the words that follow "The run"."""
    if run.was_stopped:
        phrase = "does not end"
    elif _refusal_of(run):
        phrase = "is refused"
    elif not _has_finished(run):
        phrase = "stops midway"
    elif len(run.items_of_type("program")) > 1:
        phrase = "starts over"
    else:
        phrase = "finishes"
    noun = "order" if run.order_count == 1 else "orders"
    return f"{phrase}, with {run.order_count} {noun} placed"


def _has_finished(run: ScenarioRun) -> bool:
    return any(final_messages(output) for output in run.outputs)


def _refusal_of(run: ScenarioRun) -> str | None:
    """Return the error with which the stand-in refused the run's last request, if it did."""
    if not run.transcript:
        return None
    return error_message(run.responses[-1])


def _problem_of(run: ScenarioRun) -> str | None:
    refusal = _refusal_of(run)
    if refusal:
        return f"The stand-in refused request {len(run.transcript)}: {_without_prefix(refusal)}"
    return run.problem or run.tool_problem


def _without_prefix(error: str) -> str:
    return error.removeprefix("PTC Lab stand-in: ")
