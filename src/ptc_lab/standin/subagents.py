"""Takes a script's spawn step: starts its subagents, lets each of them work, and interleaves their items.

The items and their order follow a recording of the real API. That recording has no program, so a subagent's program is
assumed to work as the root agent's does.
"""

from collections.abc import Callable
from itertools import zip_longest

from ..wire.json_values import Json, dumps
from ..wire.kinds import ROOT_AGENT, agent_name, ends_agents_turn, is_final_message, is_from_subagent
from .item_factory import ItemFactory
from .script_steps import SpawnStep, Subagent
from .subagent_progress import subagent_answer, subagent_items, subagent_path

_DEFAULT_MAX_CONCURRENT = 3

RunSubagent = Callable[[Subagent, list[Json]], list[Json]]
"""Takes a subagent and its items so far. Returns its next items, up to its next calls or its final message."""


class Subagents:
    """Makes the multi-agent items of one response. `settings` is the request's `multi_agent` field."""

    def __init__(self, settings: Json, factory: ItemFactory, run_subagent: RunSubagent) -> None:
        self._max_concurrent = settings.get("max_concurrent_subagents") or _DEFAULT_MAX_CONCURRENT
        self._factory = factory
        self._run_subagent = run_subagent

    def take_step(self, step: SpawnStep, turn: list[Json]) -> list[Json]:
        """Return the step's next items. If a subagent then waits for the client, they end with the root's wait."""
        not_spawned = []
        resumed_work = []
        for subagent in step.subagents:
            earlier_items = subagent_items(subagent.name, turn)
            if earlier_items is None:
                not_spawned.append(subagent)
            elif subagent_answer(subagent.name, turn) is None:
                resumed_work.append(self._work(subagent, earlier_items))
        items = _interleave(resumed_work)
        waiting_count = sum(_waits_for_client(work) for work in resumed_work)

        for index, subagent in enumerate(not_spawned):
            if waiting_count >= self._max_concurrent:
                break
            if index == 0:
                items.append(self._factory.reasoning())
            items += self._spawn(subagent, turn)
            work = self._work(subagent, [])
            items += work
            waiting_count += _waits_for_client(work)

        if waiting_count:
            items += self._wait()
        return items

    def finish_output(self, output: list[Json]) -> list[Json]:
        """Return a response's output with `agent` on every item.

        If the root agent answers in the same response as a subagent, one more `agent_message` follows its answer. The
        recording has that too, and it shows a client that the answer need not be the last item.
        """
        reports = [item for item in output if item["type"] == "agent_message" and not is_from_subagent(item)]
        if reports and is_final_message(output[-1]):
            last_report = self._agent_message(author=reports[-1]["author"], recipient=ROOT_AGENT)
            output = [*output[:-1], self._factory.reasoning(), output[-1], last_report]
        return [_with_agent(item, agent_name(item)) for item in output]

    def _work(self, subagent: Subagent, earlier_items: list[Json]) -> list[Json]:
        """Return a subagent's next items. If it finishes, they end with its report to the root agent."""
        path = subagent_path(subagent.name)
        with self._factory.for_subagent():
            items = self._run_subagent(subagent, earlier_items)
        is_finished = ends_agents_turn(items[-1])
        if is_finished:
            items.insert(-1, self._factory.reasoning())

        items = [_with_agent(item, path) for item in items]
        if is_finished:
            items.append(self._agent_message(author=path, recipient=ROOT_AGENT))
        return items

    def _spawn(self, subagent: Subagent, turn: list[Json]) -> list[Json]:
        """Return the four items that start a subagent."""
        path = subagent_path(subagent.name)
        arguments = {"task_name": subagent.name, "fork_turns": "all", "message": self._factory.encrypted_text()}
        call, call_output = self._factory.multi_agent_call("spawn_agent", dumps(arguments), dumps({"task_name": path}))
        prompt_copy = _with_agent(self._factory.user_message(_last_prompt(turn)), path)
        return [call, prompt_copy, self._agent_message(author=ROOT_AGENT, recipient=path), call_output]

    def _wait(self) -> list[Json]:
        """Return the root agent's wait. Over HTTP it times out, since the client has not seen the calls yet."""
        result = {"message": "Wait timed out.", "timed_out": True}
        call_and_output = self._factory.multi_agent_call("wait_agent", dumps({"timeout_ms": 30000}), dumps(result))
        return [self._factory.reasoning(), *call_and_output]

    def _agent_message(self, *, author: str, recipient: str) -> Json:
        return _with_agent(self._factory.agent_message(author=author, recipient=recipient), recipient)


def is_timed_out_wait(item: Json) -> bool:
    """Tell whether an item that the stand-in has just made ends the root agent's wait, and with it the response."""
    return item.get("type") == "multi_agent_call_output" and item.get("action") == "wait_agent"


def _with_agent(item: Json, name: str) -> Json:
    return {**item, "agent": {"agent_name": name}}


def _waits_for_client(work: list[Json]) -> bool:
    return not any(ends_agents_turn(item) for item in work)


def _interleave(work_of_each_agent: list[list[Json]]) -> list[Json]:
    """Return the first item of each agent, then the second item of each, and so on."""
    items = []
    for row in zip_longest(*work_of_each_agent):
        items += [item for item in row if item is not None]
    return items


def _last_prompt(turn: list[Json]) -> object:
    """Return the content of the user's last message."""
    for item in reversed(turn):
        if item.get("role") == "user" and not is_from_subagent(item):
            return item.get("content")
    return ""
