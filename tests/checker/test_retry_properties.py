"""Timeouts, failures and renewed tokens behind several proxies do not change whether a run passes."""

import json
from functools import partial
from itertools import count
from random import Random

import pytest
from support import PO, P, answer, call, message

from ptc_lab import check
from ptc_lab.transcript.read import read_bytes


class Deployment:
    """Makes up what some proxies record of correct agents. With an odd seed, a request that resumes a program gets the
    same calls and `program_output` at each attempt, as on the stand-in. Otherwise all ids are new.
    """

    def __init__(self, seed):
        self.random = Random(seed)
        self.file_count = self.random.randint(1, 3)
        self.repeats_items = seed % 2 == 1
        self.numbers = count()
        self.now = 0
        self.recorded = []  # the time, the file and the exchange

    def converse(self, question, *, dies=False):
        history = []
        for turn in range(2):
            history.append({"role": "user", "content": f"{question} {turn}"})
            history += self.send(history, self.start_program)
            caller = history[-1]["caller"]
            history.append(answer(caller=caller) | {"call_id": history[-1]["call_id"]})
            history += self.send(history, lambda caller=caller: [[self.new_call(caller)]])
            if dies == "at a pause" and turn == 1:
                return
            history.append(answer(caller=caller) | {"call_id": history[-1]["call_id"]})
            if dies == "in an outage" and turn == 1:
                self.give_up(history, lambda caller=caller: self.end_program(caller))
                return
            history += self.send(history, lambda caller=caller: self.end_program(caller))

    def start_program(self):
        number = next(self.numbers)
        program = P | {"id": f"cm_{number}", "call_id": f"program_{number}"}
        return [[program, self.new_call({"type": "program", "caller_id": program["call_id"]})]]

    def new_call(self, caller):
        number = next(self.numbers)
        return call(str(number), caller=caller) | {"id": f"fc_{number}"}

    def end_program(self, caller):
        """Return one response, or two if the final message comes late, so that the repair has to follow up."""
        number = next(self.numbers)
        ending = [PO | {"id": f"po_{number}", "call_id": caller["caller_id"]}, message(id=f"msg_{number}")]
        return self.random.choice([[ending], [ending[:1], ending[1:]]])

    def with_new_message(self, responses):
        new_message = message(id=f"msg_{next(self.numbers)}")
        return [[new_message if item["type"] == "message" else item for item in output] for output in responses]

    def send(self, history, respond):
        """Send a request until it succeeds, and return the items that the agent gets."""
        if self.repeats_items and "role" not in history[-1]:
            respond = partial(self.with_new_message, respond())
        retry_count = 0
        for _ in range(self.random.choice([0, 0, 1, 2, 3])):
            times_out = self.random.random() < 0.5
            status = self.random.choice([200, 200, 401, 500] if times_out else [401, 500])
            if status == 401 or retry_count < 2:  # otherwise the `openai` package would give up
                times_out &= retry_count < 2
                self.attempt(history, respond(), retry_count, status=status, is_slow=times_out)
                retry_count = retry_count + 1 if times_out or status == 500 else 0
        responses = respond()
        self.attempt(history, responses, retry_count)
        return [item for output in responses for item in output]

    def give_up(self, history, respond):
        """Send a request three times. The last attempt fails, and each other fails or is lost."""
        for retry_count in range(3):
            status = self.random.choice([401, 500] if retry_count == 2 else [200, 500])
            self.attempt(history, respond(), retry_count, status=status, is_slow=self.random.random() < 0.5)

    def attempt(self, history, responses, retry_count, *, status=200, is_slow=False):
        """Record one attempt. If it has a follow-up, a failure may hit either request."""
        self.now += 1
        time = self.now + is_slow * self.random.uniform(0, 5)
        file = self.random.randrange(self.file_count)
        fails_at = None if status == 200 else self.random.randrange(len(responses))
        for number, output in enumerate(responses):
            exchange = {"request": {"model": "m", "input": list(history), "store": False}, "retry_count": retry_count}
            exchange["started_at"] = self.now if number == 0 else time
            exchange["ended_at"] = time
            if number == fails_at:
                self.recorded.append((time, file, exchange | {"status": status, "response": {"error": "No."}}))
                return
            self.recorded.append((time, file, exchange | {"response": {"output": output}}))
            history = [*history, *output]

    def check(self):
        texts = [""] * self.file_count
        for _, file, exchange in sorted(self.recorded, key=lambda entry: entry[0]):
            texts[file] += json.dumps(exchange) + "\n"
        return check(read_bytes((f"{number}.jsonl", text.encode()) for number, text in enumerate(texts)))


@pytest.mark.parametrize("dies", [False, "at a pause", "in an outage"])
def test_only_an_agent_that_finishes_passes(dies):
    wrong = {}
    for seed in range(150):
        deployment = Deployment(seed)
        deployment.converse("Order bolts.", dies=dies)
        deployment.now = 0  # the second conversation runs at the same time
        deployment.converse("Order nuts.")
        findings = deployment.check()
        if findings.ok == bool(dies):
            wrong[seed] = findings.outcome
    assert wrong == {}
