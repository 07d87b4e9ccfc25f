"""Scripts of several steps, tool search, allowed_tools and MCP approvals on the stand-in."""

import contextlib
import json

import openai
import pytest
from support import USER

from ptc_lab import check, standin
from ptc_lab.wire.kinds import final_messages, pending_items
from ptc_lab.wire.sdk_objects import without

HOSTED, SEARCH = {"type": "programmatic_tool_calling"}, {"type": "tool_search"}
CLIENT_SEARCH = SEARCH | {"execution": "client", "parameters": {"properties": {"goal": {"type": "string"}}}}
LOOK = {"type": "function", "name": "look", "allowed_callers": ["programmatic"], "output_schema": {"type": "object"}}
REFUND = {"type": "function", "name": "refund"}
DEFERRED = {"defer_loading": True}
CRM = {"type": "namespace", "name": "crm", "description": "Customers", "tools": [LOOK | DEFERRED, REFUND | DEFERRED]}
MCP = {"type": "mcp", "server_label": "zip", "require_approval": "always"}
TOOLS = [LOOK, REFUND, HOSTED]

READ = {"program": "text(await tools.look({n: 1}))"}
WRITE = {"call": "refund", "arguments": lambda results: {"n": results[-1]["n"] + 1}}
VERIFY = {"program": "text(await tools.look({n: 3}))"}
SHORTEN = {"mcp": "zip", "call": "shorten", "arguments": {"url": "u"}, "output": "short"}


class Agent:
    """A correct client, whose tools echo their arguments. `edit(number, items)` changes one request's input."""

    def __init__(self, scenario, tools=TOOLS, *, edit=None, finds=(), approve=True, **options):
        self.exchanges = []
        self.history = []
        self.calls = []
        self.client = standin.client(scenario, seed=0, record=self.exchanges.append)
        self.options = {"tools": tools, "store": False} | options
        self.edit = edit or (lambda _, items: items)
        self.finds = list(finds)
        self.approve = approve

    def run_turn(self):
        new = [USER]
        for _ in range(12):
            self.history += new
            body = self.options | {"input": self.edit(len(self.exchanges), self.history)}
            if body["store"] and self.exchanges:
                body |= {"input": new, "previous_response_id": self.exchanges[-1]["response"]["id"]}
            reply = self.client.responses.create(model="m", stream=body.pop("stream", False), extra_body=body)
            output = (list(reply)[-1].response if self.options.get("stream") else reply).to_dict()["output"]
            self.history += output
            if final_messages(output):
                return output[-1]["content"][0]["text"]
            new = [self.output_for(item) for item in pending_items(output)]
        raise AssertionError("the script does not end")

    def output_for(self, item):
        if item["type"] == "mcp_approval_request":
            return {"type": "mcp_approval_response", "approval_request_id": item["id"], "approve": self.approve}
        link = {"call_id": item["call_id"]} | ({"caller": item["caller"]} if "caller" in item else {})
        if item["type"] == "tool_search_call":
            return {"type": "tool_search_output", "execution": "client", "tools": self.finds, **link}
        self.calls.append(item["name"])
        return {"type": f"{item['type']}_output", "output": item.get("arguments", item.get("input")), **link}

    @property
    def shape(self):
        return [" ".join(item["type"] for item in exchange["response"]["output"]) for exchange in self.exchanges]

    @property
    def rules(self):
        return [finding.rule.id for finding in check(self.exchanges)]


def dropping(*types, requests):
    return lambda number, items: [item for item in items if number not in requests or item.get("type") not in types]


@pytest.mark.parametrize("options", [{}, {"stream": True}, {"store": True}])
def test_a_script_reads_in_a_program_and_writes_directly_in_each_task(options):
    agent = Agent(standin.script(READ, WRITE, VERIFY, answer=json.dumps), **options)
    assert agent.run_turn() == agent.run_turn() == '[{"n": 1}, {"n": 2}, {"n": 3}]'
    assert agent.shape == 2 * [
        "reasoning program function_call",
        "program_output reasoning function_call",
        "reasoning program function_call",
        "program_output message",
    ]
    assert agent.rules == []


def test_programs_share_a_response_unless_the_script_is_late():
    steps = {"program": "text(1)"}, {"program": "text(1)"}, READ
    agent, late = Agent(standin.script(*steps)), Agent(standin.script(*steps, late=True))
    assert agent.run_turn() == late.run_turn() == '{"n":1}'
    assert (len(agent.shape), len(late.shape), agent.rules, late.rules) == (2, 5, [], [])


@pytest.mark.parametrize(
    ("types", "requests", "calls"),
    [
        (["program"], [1], "look look refund look"),
        (["program"], [2], "look refund look"),
        (["program"], [3], "look refund look look"),
        (["program"], [3, 4], "look refund look look look"),
        (["program", "program_output"], [3], "look refund look look look"),
    ],
)
def test_a_lost_program_is_written_again_and_the_write_is_not_repeated(types, requests, calls):
    agent = Agent(standin.script(READ, WRITE, VERIFY), edit=dropping(*types, requests=requests))
    assert (agent.run_turn(), agent.calls) == ('{"n":3}', calls.split())
    assert agent.rules[0] == "program-dropped"
    assert agent.run_turn() == '{"n":3}'


def test_a_lost_result_is_refused_as_the_checker_foresees():
    agent = Agent(standin.script(READ, WRITE), edit=dropping("program_output", requests=[2]))
    with pytest.raises(openai.BadRequestError, match="rule program-changed"):
        agent.run_turn()
    assert agent.rules[0] == "program-changed"


def test_an_incomplete_program_ends_the_script():
    agent = Agent(standin.script({"program": "throw Error('no')"}, WRITE))
    assert agent.run_turn().startswith("[scripted] The run ended early. Error: no")
    assert agent.calls == []


def test_namespaced_and_custom_tools_are_called_directly():
    steps = {"call": "crm__refund"}, {"call": "refund", "namespace": "crm"}, {"call": "note", "arguments": "hi"}
    agent = Agent(standin.script(*steps), [CRM | {"tools": [REFUND]}, {"type": "custom", "name": "note"}])
    assert (agent.run_turn(), agent.calls, agent.rules) == ("hi", ["refund", "refund", "note"], [])


def test_direct_steps_run_over_chat():
    client, messages = standin.client(standin.script({"call": "refund"}, WRITE)), [USER]
    tools = [{"type": "function", "function": {"name": "refund"}}]
    for _ in range(3):
        reply = client.chat.completions.create(model="m", messages=messages, tools=tools).choices[0].message
        messages += [reply.to_dict()]
        messages += [{"role": "tool", "tool_call_id": call.id, "content": '{"n":7}'} for call in reply.tool_calls or ()]
    assert (messages[3]["tool_calls"][0]["function"]["arguments"], reply.content) == ('{"n":8}', '{"n":7}')


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "at least one step"),
        ([[READ]], r"steps\[0\]: expected a dict"),
        ([READ, {"call": "f", "args": {}}], r"steps\[1\]: a call step has no key 'args'"),
        ([{"search": "refund"}], "search: expected a list"),
        ([{"program": " "}], "program: expected a string"),
        ([{"call": "f", "arguments": [1]}], "arguments: expected a dict"),
        ([{"mcp": "zip"}], "call: expected a string"),
        ([SHORTEN | {"output": 1}], "output: expected a string"),
    ],
)
def test_a_bad_step_is_named(steps, message):
    with pytest.raises(ValueError, match=message):
        standin.script(*steps)


@pytest.mark.parametrize(
    ("step", "tools", "message"),
    [
        (WRITE, TOOLS, r"steps\[0\].arguments failed with IndexError"),
        ({"call": "look"}, TOOLS, "for programs only, and the script calls it directly"),
        ({"call": "other"}, TOOLS, "rules out"),
        ({"call": "refund"}, [REFUND | DEFERRED, SEARCH], "not loaded"),
        ({"search": ["other"]}, [REFUND | DEFERRED, SEARCH], "names nothing deferred"),
        ({"search": ["refund"]}, TOOLS, "searches next, but"),
        (SHORTEN, TOOLS, "which `tools` lacks"),
        (SHORTEN, [MCP | DEFERRED, SEARCH], "not loaded"),
    ],
)
def test_a_step_that_the_request_rules_out_is_refused(step, tools, message):
    with pytest.raises(openai.BadRequestError, match=message):
        Agent(standin.script(step), tools).run_turn()


@pytest.mark.parametrize(("text", "message"), [("{}", "a JSON list"), ("[", "Expecting value"), ("[1]", "steps[0]")])
def test_the_command_names_a_bad_script(cli, tmp_path, text, message):
    (path := tmp_path / "script.json").write_text(text)
    result = cli("serve", "--script", str(path))
    assert result.exit_code and message in result.output and "script.json" in result.output


@pytest.mark.parametrize("options", [{}, {"stream": True}, {"store": True}])
def test_a_hosted_search_loads_a_namespace_for_a_program_and_a_call(options):
    steps = {"search": ["crm"]}, {"program": "text(await tools.crm__look({n: 1}))"}, WRITE | {"namespace": "crm"}
    agent = Agent(standin.script(*steps, answer=lambda results: results[0][1]), [CRM, SEARCH, HOSTED], **options)
    assert (agent.run_turn(), agent.calls, agent.rules) == ("crm__refund", ["look", "refund"], [])
    assert agent.shape[0] == "tool_search_call tool_search_output reasoning program function_call"


def test_a_hosted_search_is_as_recorded(recorded):
    real = recorded("vercel-ai/other-tool-search/openai-tool-search.1.json")["output"]
    agent = Agent(standin.script({"search": ["get_weather"]}, {"call": "get_weather"}), [*real[1]["tools"], SEARCH])
    agent.run_turn()
    for item, real_item in zip(agent.history[1:3], real[:2], strict=True):
        assert (without(item, "id"), item["id"][:4]) == (without(real_item, "id"), real_item["id"][:4])
    assert agent.history[4]["namespace"] == real[2]["namespace"]


@pytest.mark.parametrize("store", [False, True])
def test_the_client_runs_a_search_and_brings_tools_of_its_own(store):
    scenario = standin.script({"search": ["look"]}, READ)
    agent = Agent(scenario, [CLIENT_SEARCH, HOSTED], finds=[LOOK | DEFERRED], stream=True, store=store)
    assert (agent.run_turn(), agent.rules) == ('{"n":1}', [])
    added, done = (event["item"] for event in agent.exchanges[0]["events"] if "item" in event)
    assert (added["arguments"], done["arguments"]) == ({}, {"goal": "look"})
    assert added["call_id"] != done["call_id"]


def test_a_program_cannot_use_what_is_not_loaded_when_it_starts():
    tools = [LOOK | DEFERRED, SEARCH, HOSTED]
    assert "tools.look is deferred and not loaded" in Agent(standin.script(READ), tools).run_turn()
    extra = {"type": "additional_tools", "role": "developer", "tools": [LOOK | {"name": "more"}]}
    scenario = standin.script({"program": "await tools.look({}); text(await tools.more({}))"})
    assert "not declared" in Agent(scenario, edit=lambda number, items: [*items, extra] if number else items).run_turn()
    early = Agent(scenario, edit=lambda _, items: [extra, *items])
    assert (early.run_turn(), early.rules) == ("{}", [])
    assert not any("namespace" in item for item in early.history)


@pytest.mark.parametrize("search", [SEARCH, CLIENT_SEARCH])
def test_a_program_searches_by_itself_once(search):
    scenario = standin.scenarios.choose_scenario(None, READ["program"])
    agent = Agent(scenario, [LOOK | DEFERRED, REFUND | DEFERRED, search, HOSTED], finds=[LOOK | DEFERRED])
    assert agent.run_turn() == agent.run_turn() == '{"n":1}'
    assert [item["tools"] for item in agent.history if item.get("type") == "tool_search_output"] == [[LOOK | DEFERRED]]


def test_a_scenario_searches_before_direct_calls():
    agent = Agent(standin.lowest(1), [{"type": "function", "name": "get_stock"} | DEFERRED, SEARCH])
    agent.run_turn()
    assert agent.shape[0] == "tool_search_call tool_search_output reasoning function_call"


@pytest.mark.parametrize(
    ("tools", "rule", "param"),
    [
        ([CRM], "search-tool-missing", "tools.defer_loading"),
        ([REFUND, SEARCH], "nothing-deferred", "tools.tool_search"),
    ],
)
def test_the_two_reported_refusals(tools, rule, param):
    agent = Agent(standin.script(READ), tools)
    with pytest.raises(openai.BadRequestError, match=f"Invalid Value: '{param}'") as caught:
        agent.run_turn()
    assert caught.value.param == param and rule in agent.rules


def test_neither_fires_on_a_recording(shared):
    paths = list((shared / "recordings/pydantic-ai/tool-search").iterdir())
    assert paths
    assert not {finding.rule.id for path in paths for finding in check(path)} & {
        "search-tool-missing",
        "nothing-deferred",
    }


def changing(kind, change):
    return lambda _, items: [change(item) if item.get("type") == kind else item for item in items]


@pytest.mark.parametrize("search", [SEARCH, CLIENT_SEARCH])
@pytest.mark.parametrize(
    ("edit", "rule"),
    [
        (dropping("tool_search_call", "tool_search_output", requests=[2]), "tools-omitted"),
        (changing("function_call_output", lambda item: item | {"output": "prose"}), "output-not-json"),
        (changing("function_call_output", lambda item: without(item, "caller")), "caller-lost"),
    ],
)
def test_the_checker_knows_tools_that_items_load(search, edit, rule):
    scenario = standin.script({"search": ["look"]}, {"program": "await tools.look({}); await tools.look({})"})
    tools = [search, HOSTED] if search is CLIENT_SEARCH else [search, HOSTED, LOOK | DEFERRED]
    agent = Agent(scenario, tools, finds=[LOOK | DEFERRED], edit=edit)
    with contextlib.suppress(openai.BadRequestError):
        assert "ended early" in agent.run_turn()
    assert rule in agent.rules


def test_the_checker_remembers_what_a_stored_conversation_loaded():
    agent = Agent(standin.script({"search": ["look"]}, READ), [CLIENT_SEARCH, HOSTED], finds=[LOOK], store=True)
    agent.run_turn()
    agent.exchanges[2]["request"]["input"][0]["output"] = "prose"
    assert agent.rules == ["output-not-json"]


def test_a_loaded_tool_needs_the_hosted_tool_too():
    agent = Agent(standin.script({"search": ["look"]}, READ), [CLIENT_SEARCH], finds=[LOOK])
    assert "does not enable PTC" in agent.run_turn() and agent.rules == ["hosted-tool-missing"]


def test_usage_counts_a_deferred_schema_only_once_it_is_loaded():
    def read(step, words):
        agent = Agent(standin.script(step), [REFUND | DEFERRED | {"parameters": {"title": "word " * words}}, SEARCH])
        agent.run_turn()
        return agent.exchanges[0]["response"]["usage"]["input_tokens"]

    assert read(READ, 1) == read(READ, 101)
    assert read({"search": ["refund"]}, 101) - read({"search": ["refund"]}, 1) == 100


def allowing(*tools):
    listed = [{key: tool[key] for key in ("type", "name") if key in tool} for tool in tools]
    return {"type": "allowed_tools", "mode": "auto", "tools": listed}


@pytest.mark.parametrize(
    ("listed", "calls", "message"),
    [
        (TOOLS, ["look", "refund"], '{"n":2}'),
        ([LOOK, REFUND], [], "programmatic_tool_calling is not listed"),
        ([HOSTED, REFUND], [], "TypeError: tools.look is not listed"),
        ([HOSTED, LOOK], ["look"], "refund is not listed"),
    ],
)
def test_allowed_tools_binds_the_model_and_its_programs(listed, calls, message):
    agent = Agent(standin.script(READ, WRITE), tool_choice=allowing(*listed))
    assert message in agent.run_turn() and agent.calls == calls


def test_the_hosted_tool_cannot_be_listed_as_a_function():
    with pytest.raises(openai.BadRequestError, match="list the hosted tool by its type"):
        Agent(standin.script(READ), tool_choice=allowing({"type": "function", "name": HOSTED["type"]})).run_turn()


@pytest.mark.parametrize("options", [{}, {"stream": True}, {"store": True}])
@pytest.mark.parametrize(
    ("approve", "then", "message"),
    [(True, "mcp_call message", "short"), (False, "message", '{"error":"The call was not approved."}')],
)
def test_an_mcp_call_waits_for_approval(options, approve, then, message):
    agent = Agent(standin.script(SHORTEN), [MCP], approve=approve, **options)
    assert (agent.run_turn(), agent.rules) == (message, [])
    assert agent.shape == ["mcp_list_tools reasoning mcp_approval_request", then]


@pytest.mark.parametrize("setting", ["never", {"never": {"tool_names": ["shorten"]}}])
def test_an_mcp_call_that_needs_no_approval_is_made_at_once(setting):
    agent = Agent(standin.script(SHORTEN, SHORTEN), [MCP | {"require_approval": setting}])
    assert (agent.run_turn(), agent.shape) == ("short", ["mcp_list_tools mcp_call mcp_call message"])


def test_mcp_items_have_the_recorded_fields(recorded):
    agent = Agent(standin.script(SHORTEN), [MCP])
    agent.run_turn()
    for number, exchange in zip((3, 4), agent.exchanges, strict=True):
        real = recorded(f"vercel-ai/mcp-approval/openai-mcp-tool-approval.{number}.json")["output"]
        fields = {item["type"]: (item.keys(), item["id"][:4]) for item in real}
        for item in exchange["response"]["output"]:
            assert not item["type"].startswith("mcp") or (item.keys(), item["id"][:4]) == fields[item["type"]]
