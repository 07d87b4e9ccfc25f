"""The two sides of the repair: an upstream that notes what reaches it, and a small agent that can lose things."""

import base64
import json
from contextlib import contextmanager

import httpx2
import openai
import pytest

from ptc_lab import async_repairing, parse_stream, repairing, standin, to_input, to_tools
from ptc_lab.standin.api import StandIn
from ptc_lab.standin.runtime import SHARED_RUNTIME
from ptc_lab.standin.scenarios import choose_scenario
from ptc_lab.store import StoreError
from ptc_lab.store.sqlite import SqliteStore
from ptc_lab.wire.sdk_objects import without

from . import sse
from .clients import BASE_URL
from .items import CALLER, P, R, call

NAMES = ["get_stock", "get_demand", "place_order"]
"""The names of the warehouse's tools."""
PTC = to_tools(standin.Warehouse().tools())
"""The warehouse's tools with PTC on. The hosted tool is the last."""
PLAIN = [without(each, "allowed_callers") for each in PTC[:-1]]
"""The same tools, as an agent that knows nothing of PTC declares them."""

TOOLS = [{"type": "function", "name": "f"}]
"""The one tool that constructed calls use."""
WAITING = [R, P, call(caller=CALLER)]
"""The output of a response at which a program waits for one call."""
REFUSED = httpx2.Response(400, json={"error": {"message": "It cannot be decrypted here."}})


class Upstream:
    """The endpoint behind the repair: the stand-in, or else the given `replies` in order.

    A reply is a list of output items, an `httpx2.Response`, or an exception to raise.
    """

    def __init__(self, scenario="order", replies=None):
        self.replies = replies
        self.bodies = []
        """The bytes of each request that arrived."""
        self.transcript = []
        """The stand-in's exchanges."""
        self.api = StandIn(choose_scenario(scenario, None), SHARED_RUNTIME, record=self.transcript.append)

    def __call__(self, request):
        self.bodies.append(request.content)
        if self.replies is None:
            reply = self.api.handle(request.method, request.url.path, request.content)
            return httpx2.Response(reply.status, content=reply.body, headers={"content-type": reply.media_type})

        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, list):
            return httpx2.Response(200, json={"id": f"resp_{len(self.bodies)}", "output": reply})
        return reply

    def client(self, programmatic=(), key="k", sync=True, **options):
        """Return an `openai` client that reaches this upstream through the repair. `options` go to `repairing()`."""
        if sync:
            client_class, make_http_client = openai.OpenAI, repairing
        else:
            client_class, make_http_client = openai.AsyncOpenAI, async_repairing
        http_client = make_http_client(programmatic, transport=httpx2.MockTransport(self), **options)
        return client_class(api_key=key, base_url=BASE_URL, max_retries=0, http_client=http_client)

    @property
    def last(self):
        """The last request that arrived, decoded."""
        return json.loads(self.bodies[-1])


def ask(client, history, tools=PTC, stream=False, **fields):
    """Send one request, and return the response's output items as dicts."""
    body = {"model": "m", "input": history, "tools": tools, "store": False, "stream": stream, **fields}
    reply = client.post("/responses", body=body, cast_to=httpx2.Response)
    if not stream:
        return reply.json()["output"]
    events = [json.loads(line.removeprefix("data:")) for line in reply.text.splitlines() if line.startswith("data:")]
    return to_input(parse_stream(events))


def answers_to(output, warehouse):
    """Run each call among a response's items on the warehouse, and return the tool outputs."""
    tool_outputs = []
    for item in output:
        if item["type"] != "function_call":
            continue
        result = getattr(warehouse, item["name"])(**json.loads(item["arguments"]))
        tool_output = {"type": "function_call_output", "call_id": item["call_id"], "output": result.model_dump_json()}
        if "caller" in item:
            tool_output["caller"] = item["caller"]
        tool_outputs.append(tool_output)
    return tool_outputs


def converse(clients, lose=list, tasks=1, **options):
    """Run an agent for `tasks` turns. Return its final messages, the warehouse and its whole history.

    For each request, `clients()` gives the client, and `lose(history)` gives the items to send. Like many agents, this
    one ends a turn at the first response with no call.
    """
    history, texts = [], []
    warehouse = standin.Warehouse()
    for number in range(tasks):
        history.append({"role": "user", "content": f"Task {number}."})
        for _ in range(12):
            output = ask(clients(), lose(history), **options)
            tool_outputs = answers_to(output, warehouse)
            history += output + tool_outputs
            if not tool_outputs:
                texts.append(output[-1]["content"][0]["text"])
                break
    return texts, warehouse, history


def token(subject, hour, issuer="issuer"):
    """Return a made-up JWT. A new `hour` gives the same subject a new token, as when a credential is refreshed."""
    parts = [{"alg": "RS256"}, {"iss": issuer, "sub": subject, "iat": hour}, hour]
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


def reply(number, output, *, stream=True):
    """Return a reply that holds a completed response with these items."""
    response = {"id": f"resp_{number}", "status": "completed", "output": output}
    events = [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(output)]
    events.append({"type": "response.completed", "response": response})
    return httpx2.Response(200, text=sse(events)) if stream else httpx2.Response(200, json=response)


@contextmanager
def store_down(method):
    """Make this method of the SQLite store fail until the block ends."""

    def fail(self, argument):
        raise StoreError("the disk is full")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SqliteStore, method, fail)
        yield
