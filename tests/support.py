"""Constructed items, and clients that answer from a script."""

import json

import httpx2
import openai

CALLER = {"type": "program", "caller_id": "call_p"}
R = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
P = {"type": "program", "id": "cm_1", "call_id": "call_p", "code": "text(1)", "fingerprint": "print"}
PO = {"type": "program_output", "id": "cmo_1", "call_id": "call_p", "result": "1", "status": "completed"}
USER = {"role": "user", "content": "Go."}


def call(number=1, name="f", arguments="{}", **fields):
    ids = {"id": f"fc_{number}", "call_id": f"call_{number}"}
    return {"type": "function_call", **ids, "name": name, "arguments": arguments, **fields}


def answer(number=1, output="{}", **fields):
    return {"type": "function_call_output", "call_id": f"call_{number}", "output": output, **fields}


def message(text="Done.", **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content, **fields}


def completion(calls=(), finish="stop", **fields):
    listed = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": "{}"}}
        for n, name in enumerate(calls)
    ]
    reply = {"role": "assistant", "content": None if calls else "Done.", **({"tool_calls": listed} if calls else {})}
    return {"id": "x", "choices": [{"index": 0, "message": reply | fields, "finish_reason": finish}]}


def sse(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def scripted(*replies, sync=True):
    """A real client, and the requests that it makes. A reply is an output list, a body or an httpx2.Response."""
    requests, left = [], list(replies)

    def respond(request):
        requests.append(json.loads(request.content))
        reply = left.pop(0)
        if isinstance(reply, httpx2.Response):
            return httpx2.Response(reply.status_code, headers=reply.headers, content=reply.content)
        return httpx2.Response(
            200, json={"id": f"resp_{len(requests)}", "output": reply} if isinstance(reply, list) else reply
        )

    kind, http = (openai.OpenAI, httpx2.Client) if sync else (openai.AsyncOpenAI, httpx2.AsyncClient)
    transport = httpx2.MockTransport(respond)
    return kind(
        api_key="k", base_url="http://test.invalid/v1", max_retries=0, http_client=http(transport=transport)
    ), requests


def kinds(items):
    return [item.get("type") for item in items]


class Arriving(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A body in pieces. An exception among them is raised."""

    def __init__(self, pieces):
        self.pieces, self.closed = pieces, False

    def __iter__(self):
        for piece in self.pieces:
            if isinstance(piece, Exception):
                raise piece
            yield piece

    async def __aiter__(self):
        for piece in self:
            yield piece

    def close(self):
        self.closed = True

    async def aclose(self):
        self.closed = True
