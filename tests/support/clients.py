"""Real `openai` clients whose replies come from a list. They open no connection."""

import json

import httpx2
import openai

BASE_URL = "http://127.0.0.1/v1"


def scripted(*replies, sync=True):
    """Return a client that gets these replies in order, and a list that collects the bodies of its requests.

    A reply is a list of output items, a whole response as a dict, or an `httpx2.Response`.
    """
    requests = []
    remaining = list(replies)

    def respond(request):
        requests.append(json.loads(request.content))
        reply = remaining.pop(0)
        if isinstance(reply, httpx2.Response):
            # A copy, so that a test can list one reply several times.
            return httpx2.Response(reply.status_code, headers=reply.headers, content=reply.content)
        if isinstance(reply, list):
            reply = {"id": f"resp_{len(requests)}", "output": reply}
        return httpx2.Response(200, json=reply)

    transport = httpx2.MockTransport(respond)
    options = {"api_key": "k", "base_url": BASE_URL, "max_retries": 0}
    if sync:
        return openai.OpenAI(http_client=httpx2.Client(transport=transport), **options), requests
    return openai.AsyncOpenAI(http_client=httpx2.AsyncClient(transport=transport), **options), requests
