import json
from collections.abc import Iterator
from functools import partial
from itertools import cycle

import openai
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ptc_lab import Result, run, standin
from ptc_lab.http.server import listening

from .timing import Row, race


def drive(url: str) -> Result:
    with openai.OpenAI(base_url=url, api_key="none") as client:
        return run(client, model="m", input="Go.", tools=standin.Warehouse().tools("get_stock"))


def measure() -> Iterator[Row]:
    with standin.serve(standin.lowest(200, one_by_one=True)) as url:
        replies = cycle([json.dumps(each["response"]).encode() for each in drive(url).transcript])

        async def canned(scope: Scope, receive: Receive, send: Send) -> None:
            await Request(scope, receive).json()
            await Response(next(replies), media_type="application/json")(scope, receive, send)

        with listening(canned) as peer:
            yield (
                "200 sequential awaits / canned replies",
                *race(partial(drive, url), partial(drive, peer), rounds=11),
                2,
            )
    with standin.serve(standin.lowest(10_000)) as large, standin.serve(standin.lowest(1_000)) as small:
        yield "fan-out of 10,000 calls / 1,000", *race(partial(drive, large), partial(drive, small), rounds=3), 15
