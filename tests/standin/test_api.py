"""The stand-in without HTTP: response stores, seeded ids and imports."""

import json

import pytest
from support.processes import modules_loaded_by

from ptc_lab import standin
from ptc_lab.standin.api import StandIn
from ptc_lab.standin.errors import Refusal
from ptc_lab.standin.response_store import ResponseStore
from ptc_lab.standin.runtime import SHARED_RUNTIME
from ptc_lab.wire.formats import RESPONSES

SCRIPT = standin.script({"program": "text(await tools.look({}))"})
TOOLS = [
    {"type": "function", "name": "look", "allowed_callers": ["programmatic"]},
    {"type": "programmatic_tool_calling"},
]


def create_response(api, store, **fields):
    request = {"model": "m", "tools": TOOLS, **fields}
    return api.create_response(request, request_format=RESPONSES, store=store, body=json.dumps(request).encode())


def test_a_response_can_be_continued_only_from_the_store_that_was_given():
    api = StandIn(SCRIPT, SHARED_RUNTIME)
    store = ResponseStore()
    first = create_response(api, store, input="Go.")
    call = first["output"][-1]
    output = {"type": "function_call_output", "call_id": call["call_id"], "caller": call["caller"], "output": "seen"}

    second = create_response(api, store, input=[output], previous_response_id=first["id"])
    assert second["output"][0]["result"] == "seen"

    with pytest.raises(Refusal) as caught:
        create_response(api, api.store, input=[output], previous_response_id=first["id"])
    assert caught.value.body["error"]["code"] == "previous_response_not_found"


def test_a_seed_gives_these_exact_ids():
    """The site's figures and frameworks/results.json hold seeded ids, so the way they are made must not change."""
    response = create_response(StandIn(SCRIPT, SHARED_RUNTIME, seed=0), ResponseStore(), input="Go.")
    _, program, call = response["output"]
    assert response["id"] == "resp_ca8594f3430ec3dd19f12beda0f392fa591866371e9775ac5e"
    assert program["fingerprint"] == "standin.059c1d2ee4f147eb7107a5ce.1790000000"
    assert call["call_id"] == "call_s001074b9ba16eb00017a452"


def test_a_client_in_this_process_loads_no_server():
    code = "from ptc_lab import standin; standin.client(program='text(1)').responses.create(model='m', input='Go.')"
    assert not {"starlette", "uvicorn"} & modules_loaded_by(code)
