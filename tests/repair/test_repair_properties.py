"""The repair's five rules, on random traffic."""

# Each branch of each conversation is played twice, in step: by a lossy client behind the repair, and by a client that
# loses nothing and has no repair.

import copy
import json
from dataclasses import dataclass, field

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.simulated_api import SimulatedApi, current_turn, tags_in

from ptc_lab.http.repair import make_repair_wrapper
from ptc_lab.wire.sdk_objects import without

PLAIN_TOOLS = [{"type": "function", "name": "pay"}]
PTC_TOOLS = [PLAIN_TOOLS[0] | {"allowed_callers": ["direct", "programmatic"]}, {"type": "programmatic_tool_calling"}]


def as_text(item):
    return {"role": "assistant", "content": item["content"][0]["text"]} if item.get("type") == "message" else item


LOSSES = {
    "program": lambda item: None if item.get("type") == "program" else item,
    "program_output": lambda item: None if item.get("type") == "program_output" else item,
    "reasoning": lambda item: None if item.get("type") == "reasoning" else item,
    "caller": lambda item: without(item, "caller"),
    "ids": lambda item: without(item, "id"),
    "sealed": lambda item: without(item, "fingerprint", "encrypted_content"),
    "messages": as_text,
}


@dataclass
class Agent:
    history: list = field(default_factory=list)
    waiting: list = field(default_factory=list)
    """The calls that it has yet to run."""
    ran: list = field(default_factory=list)
    answers: list = field(default_factory=list)

    def run_tools(self, tag):
        for call in self.waiting:
            self.ran.append(call["arguments"])
            link = {name: call[name] for name in ("call_id", "caller") if name in call}
            self.history.append({"type": "function_call_output", **link, "output": f"{tag} {len(self.ran)}"})
        self.waiting = []

    def take(self, output):
        self.history += output
        self.waiting = [item for item in output if item["type"] == "function_call"]
        self.answers += [item["content"][0]["text"] for item in output if item["type"] == "message"]


@dataclass
class Branch:
    tag: str
    own_tags: set
    reference: Agent = field(default_factory=Agent)
    lossy: Agent = field(default_factory=Agent)
    refused: bool = False

    def add(self, item):
        for agent in (self.reference, self.lossy):
            agent.history.append(item)


def post(transport, items, tools, stream):
    """Return the response's items, or the error."""
    body = {"input": items, "tools": tools, "store": False, "stream": stream}
    reply = transport.handle_request(httpx2.Request("POST", "http://127.0.0.1/v1/responses", json=body))
    reply.read()
    if reply.status_code != 200 or not stream:
        return reply.json().get("error") or reply.json()["output"]
    events = [json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data:")]
    if events[-1]["type"] == "error":
        return events[-1]
    return [event["item"] for event in events if "item" in event]


class World:
    def __init__(self, folder, api, losses, *, aware, stream):
        self.folder, self.api, self.losses, self.aware, self.stream = folder, api, losses, aware, stream
        self.reference_api = SimulatedApi("unique", terse=api.terse)
        self.branches = [Branch(f"<c{number}>", {f"<c{number}>"}) for number in range(3)]
        self.lost_memories = 0
        self.restart()

    def restart(self, _branch=None):
        wrap = make_repair_wrapper(["pay"], self.folder / f"{self.lost_memories}.db", None)
        self.repair = wrap(httpx2.MockTransport(self.api))

    def forget(self, _branch):
        self.lost_memories += 1
        self.restart()

    def fork(self, branch):
        other = copy.deepcopy(branch)
        for number, each in enumerate((branch, other)):
            each.tag = f"{each.tag[:-1]}.{number}>"
            each.own_tags.add(each.tag)
        self.branches.append(other)

    def trim(self, branch):
        """Drop the finished turns."""
        for agent in (branch.reference, branch.lossy):
            agent.history = current_turn(agent.history)

    def step(self, branch, *, reminder=False, retry=False, look=False, window=False):
        for agent in (branch.reference, branch.lossy):
            agent.run_tools(branch.tag)
        if not current_turn(branch.reference.history):
            branch.add({"role": "user", "content": f"{branch.tag} {'Look first.' if look else 'Go.'}"})
        if reminder:
            branch.add({"role": "developer", "content": f"{branch.tag} Be brief."})

        expected = post(httpx2.MockTransport(self.reference_api), branch.reference.history, PTC_TOOLS, False)
        branch.reference.take(expected)

        items = self.lose(self.window(branch.lossy.history) if window else branch.lossy.history)
        output = self.send(branch, items)
        if retry and isinstance(output, list):  # the reply was lost on its way
            first_attempt = self.sent
            output = self.send(branch, items)
            assert self.sent == first_attempt or isinstance(output, dict), "rule 3"

        if isinstance(output, dict):
            assert output["code"] in ("ptc_lab_repair", "endpoint"), "rule 5"
            assert self.api.ids == "numbered" or self.lost_memories, f"a refusal with no cause: {output}"
            branch.refused = True
            return
        branch.lossy.take(output)
        assert [call["arguments"] for call in branch.lossy.waiting] == [
            call["arguments"] for call in branch.reference.waiting
        ]
        assert (branch.lossy.ran, branch.lossy.answers) == (branch.reference.ran, branch.reference.answers), "rule 4"

    def window(self, history):
        """Keep the user's message and the last pause, as a client does that cuts into a running program."""
        turn = current_turn(history)
        calls = [index for index, item in enumerate(turn) if item.get("type") == "function_call"]
        if len(calls) < 2 or "Look" in turn[0]["content"]:
            return history
        start = calls[-2] if calls[-2] == calls[-1] - 1 else calls[-1]
        return [turn[0], *turn[start:]]

    def lose(self, items):
        for name in self.losses:
            items = [kept for item in items if (kept := LOSSES[name](item))]
        return items

    def send(self, branch, items):
        before = len(self.api.requests)
        output = post(self.repair, items, PTC_TOOLS if self.aware else PLAIN_TOOLS, self.stream)
        requests = self.api.requests[before:]
        self.sent = requests[:1]
        assert tags_in([requests, output]) <= branch.own_tags, "rule 2"
        if requests and not any(item.get("type") == "program" for item in requests[0]["input"]):
            assert requests[0]["input"] == items or self.lost_memories or self.api.ids == "numbered", "rule 1"
        return output


ACTIONS = {
    **{f"step {number}": World.step for number in range(4)},
    "retry": lambda world, branch: world.step(branch, retry=True),
    "remind": lambda world, branch: world.step(branch, reminder=True),
    "remind and retry": lambda world, branch: world.step(branch, reminder=True, retry=True),
    "direct call": lambda world, branch: world.step(branch, look=True),
    "window": lambda world, branch: world.step(branch, window=True),
    "fork": World.fork,
    "trim": World.trim,
    "restart": World.restart,
}


@pytest.mark.slow
@settings(max_examples=200)
@given(
    ids=st.sampled_from(["unique", "numbered", "changing"]),
    losses=st.lists(st.sampled_from(sorted(LOSSES)), unique=True),
    switches=st.tuples(*[st.booleans()] * 4),
    actions=st.lists(st.tuples(st.sampled_from(sorted(ACTIONS)), st.integers(0, 7)), min_size=25, max_size=45),
    forget_at=st.integers(0, 150),
)
def test_a_lossy_client_behind_the_repair_does_what_a_lossless_one_does(
    tmp_path_factory, ids, losses, switches, actions, forget_at
):
    aware, stream, late, terse = switches
    api = SimulatedApi(ids, late=late, terse=terse)
    world = World(tmp_path_factory.mktemp("state"), api, losses, aware=aware, stream=stream)
    for number, (action, choice) in enumerate(actions, 1):
        branch = world.branches[choice % len(world.branches)]
        if number == forget_at:
            world.forget(branch)
        if not branch.refused:
            ACTIONS[action](world, branch)


def test_numbered_ids_alone_are_no_reason_to_refuse(tmp_path):
    world = World(tmp_path, SimulatedApi("numbered"), sorted(LOSSES), aware=False, stream=False)
    for number in range(9):
        for branch in world.branches:
            world.step(branch, look=number == 0)
    assert [(branch.refused, len(branch.lossy.answers)) for branch in world.branches] == [(False, 2)] * 3
