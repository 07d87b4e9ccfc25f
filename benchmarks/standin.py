"""How long a run against the stand-in takes over HTTP, and how that grows with the number of calls."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import cycle

import openai
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ptc_lab import Result, run, standin
from ptc_lab.http.server import serve_in_background

from .timing import Row, race

TENFOLD = 15
"""The most that ten times the calls may cost, as a multiple."""


def measure() -> Iterator[Row]:
    yield against_canned_replies()
    yield growth()


def run_task(url: str) -> Result:
    with openai.OpenAI(base_url=url, api_key="none") as client:
        return run(client, model="m", input="Go.", tools=standin.Warehouse().tools("get_stock"))


def against_canned_replies() -> Row:
    """Compare the stand-in with a server that only replays its responses, on 200 calls in sequence."""
    with standin.serve(standin.lowest(200, one_by_one=True)) as standin_url:
        responses = [exchange["response"] for exchange in run_task(standin_url).transcript]
        with serve_in_background(canned_server(responses)) as canned_url:
            times = race(partial(run_task, standin_url), partial(run_task, canned_url), rounds=11)
    return Row("the stand-in, 200 calls in sequence / a server of canned replies", *times)


def canned_server(responses: list[dict]) -> ASGIApp:
    """Return an app that parses each request, and sends the next of these responses. After the last it starts again."""
    bodies = cycle([json.dumps(response).encode() for response in responses])

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await Request(scope, receive).json()
        await Response(next(bodies), media_type="application/json")(scope, receive, send)

    return app


def growth() -> Row:
    """Compare a program that makes 10,000 calls at once with one that makes 1,000."""
    with standin.serve(standin.lowest(10_000)) as large_url, standin.serve(standin.lowest(1_000)) as small_url:
        times = race(partial(run_task, large_url), partial(run_task, small_url), rounds=3)
    return Row("the stand-in, 10,000 calls at once / 1,000 calls", *times, target=TENFOLD)
