"""An agent with no library behind it, and a switch for each mistake. As a script, it makes none."""

import json
import os
from dataclasses import dataclass, field
from urllib.request import ProxyHandler, Request, build_opener


@dataclass
class Agent:
    names: tuple = ("get_ticket", "add-note")
    callers: tuple = ("programmatic",)
    hosted: bool = True
    edit: object = list
    task: str = "Go."
    turns: int = 1
    limit: int = 20
    output: str = "{}"
    declared: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    before_answering: object = None
    said: list = field(default_factory=list)
    ran: list = field(default_factory=list)

    def __call__(self, url):
        history = []
        for _ in range(self.turns):
            history.append({"role": "user", "content": self.task})
            for _ in range(self.limit):
                output = self.ask(url, history)
                history += output + [self.answer(item) for item in output if item["type"] == "function_call"]
                if output and output[-1]["type"] == "message":
                    self.said.append(output[-1]["content"][0]["text"])
                    break

    def ask(self, url, history):
        tool = {"type": "function", "parameters": {"type": "object"}, "allowed_callers": self.callers, **self.declared}
        tools = [tool | {"name": name} for name in self.names]
        if self.hosted:
            tools.append({"type": "programmatic_tool_calling"})
        body = json.dumps({"model": "any", "input": self.edit(history), "tools": tools, "store": False} | self.options)
        request = Request(f"{url}/responses", body.encode(), {"content-type": "application/json"})
        with build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response)["output"]

    def answer(self, call):
        if self.before_answering:
            self.before_answering()
        self.ran.append(f"{call['name']}({call['arguments']})")
        link = {key: call[key] for key in ("call_id", "caller") if key in call}
        return {"type": "function_call_output", "output": self.output, **link}


if __name__ == "__main__":
    Agent()(os.environ["OPENAI_BASE_URL"])
