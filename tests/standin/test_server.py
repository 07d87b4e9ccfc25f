"""The stand-in over HTTP: real clients, malformed requests and `ptc-lab serve`."""

import asyncio
import copy
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import agents
import httpx2
import openai
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.processes import PTC_LAB

from ptc_lab import async_recording, check, read, run, standin, tool
from ptc_lab.standin import limits
from ptc_lab.standin.api import StandIn
from ptc_lab.standin.runtime import SHARED_RUNTIME
from ptc_lab.teach.experiments import trial

JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def url():
    with standin.serve("dependent") as address:
        yield address


def test_sixteen_clients_at_once_each_get_their_own_answer(url):
    def ask(number):
        def get_demand(sku: str) -> dict[str, object]:
            return {"sku": sku, "units": 100 + number}

        tools = [tool(get_demand, allowed_callers=["programmatic"]), *standin.Warehouse().tools("get_stock")]
        with openai.OpenAI(base_url=url, api_key="k") as client:
            return run(client, model="m", input="Go.", tools=tools, store=number % 2 == 0, stream=number % 3 == 0).text

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(16))) == [f"[scripted] We are short of {88 + n} bolts." for n in range(16)]


@pytest.mark.parametrize("streamed", [False, True])
def test_openai_agents_needs_only_a_base_url_and_can_be_recorded(url, streamed, tmp_path):
    warehouse, path = standin.Warehouse(), tmp_path / "run.jsonl"

    async def main():
        tools = [
            agents.function_tool(method, allowed_callers=["programmatic"])
            for method in (warehouse.get_stock, warehouse.get_demand)
        ]
        async with openai.AsyncOpenAI(
            base_url=url, api_key="sk-secret-key", http_client=async_recording(path)
        ) as client:
            model = agents.OpenAIResponsesModel("m", client)
            agent = agents.Agent(name="a", model=model, tools=[*tools, agents.ProgrammaticToolCallingTool()])
            if not streamed:
                return await agents.Runner.run(agent, "Go.")
            result = agents.Runner.run_streamed(agent, "Go.")
            async for _ in result.stream_events():
                pass
            return result

    agents.set_tracing_disabled(True)
    assert "short of 40" in asyncio.run(main()).final_output
    assert (len(read(path)), check(path), "secret" in path.read_text()) == (3, [], False)


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        (JSON | {"origin": "https://example.com"}, b"{}", 403),
        (JSON | {"origin": "null"}, b"{}", 403),
        (JSON | {"host": "rebound.example"}, b"{}", 403),
        ({"content-type": "text/plain"}, b"{}", 400),
        (JSON, b"{", 400),
        (JSON, b"\xff", 400),
        (JSON, b"[]", 400),
        (JSON, b"[" * 100_000, 400),
        (JSON, b'{"model": "m"}', 400),
        (JSON, b" " * 2_000_000, 413),
    ],
    ids=lambda value: str(value)[:30],
)
def test_pages_and_malformed_requests_are_refused_in_the_apis_shape(url, headers, body, status, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 2**20)
    response = httpx2.post(f"{url}/responses", content=body, headers=headers, trust_env=False)
    assert (response.status_code, list(response.json()["error"])) == (status, ["message", "type", "param", "code"])
    assert "access-control-allow-origin" not in response.headers


REQUESTS = [trial("order", **options).transcript[-1]["request"] for options in ({}, {"callers": None}, {"api": "chat"})]


def all_fields(value):
    """Yield (container, key) for every value inside a JSON value, at any depth."""
    keys = ()
    if isinstance(value, dict):
        keys = value.keys()
    elif isinstance(value, list):
        keys = range(len(value))
    for key in keys:
        yield value, key
        yield from all_fields(value[key])


@pytest.mark.slow
@settings(max_examples=600)
@given(
    st.data(),
    st.sampled_from([..., None, 1, "", "x", [], {}, [{}], [1], {"type": "program"}, "program", "reasoning", "tool"]),
)
def test_no_damage_to_a_request_gives_a_500(data, junk):
    request = copy.deepcopy(data.draw(st.sampled_from(REQUESTS))) | {"tool_choice": "auto"}
    path = "/v1/chat/completions" if "messages" in request else "/v1/responses"
    fields = list(all_fields(request))
    container, key = fields[data.draw(st.integers(0, len(fields) - 1))]
    if junk is ...:
        del container[key]
    else:
        container[key] = junk
    reply = StandIn(standin.SCENARIOS["order"], SHARED_RUNTIME).handle("POST", path, json.dumps(request).encode())
    assert reply.status in (200, 400, 404)


@pytest.mark.parametrize("ending", ["terminate", "kill"])
@pytest.mark.slow
def test_the_command_serves_a_program_records_it_and_leaves_no_child(tmp_path, ending):
    (tmp_path / "p.js").write_text("text((await tools.get_stock({sku: 'nut'})).units)\r\n", encoding="utf-8-sig")
    command = [*PTC_LAB, "serve", "--port", "0", "--program", "p.js", "--record", "r.jsonl"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            with openai.OpenAI(base_url=address, api_key="k") as client:
                assert run(client, model="m", input="Go.", tools=standin.Warehouse().tools()).text == "140"
            children = psutil.Process(server.pid).children()
        finally:
            getattr(server, ending)()
    _, alive = psutil.wait_procs(children, timeout=5)
    assert children and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert len(read(tmp_path / "r.jsonl")) == 2
