"""From a call to its output. Whatever goes wrong becomes a JSON error result, which the model can act on."""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import ValidationError

from ..wire.errors import explain
from ..wire.items import Call, CallOutput, FunctionCall
from ..wire.tools import FunctionTool, Tool, allows, name_of
from ..wire.values import Json


@dataclass(frozen=True)
class Job:
    """A call that passed its checks."""

    call: Call
    tool: FunctionTool
    work: Callable[[], Any]

    @property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.tool.function)

    def settle(self, outcome: Callable[[], object]) -> CallOutput:
        try:
            return self.call.result(outcome(), self.tool)
        except Exception as error:
            return self.call.error(f"{type(error).__name__}: {error}")


def _validator(tool: FunctionTool) -> Callable[[Any], Any]:
    """From arguments to their worst fault. Only a handwritten schema needs jsonschema, which is slow to import."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry

    validator = Draft202012Validator(tool.input_schema, registry=Registry())  # empty, so a $ref is never fetched
    return lambda arguments: best_match(validator.iter_errors(arguments))


class Dispatcher:
    def __init__(self, tools: Sequence[Tool], definitions: list[Json]) -> None:
        self._tools = {each.name: each for each in tools if isinstance(each, FunctionTool)}
        self._definitions = {name_of(each): each for each in definitions}
        self._validators = {name: _validator(each) for name, each in self._tools.items() if not each.input_model}

    def prepare(self, call: Call) -> Job | CallOutput:
        """A job, or the refusal to run it."""
        tool = self._tools.get(call.name)
        if tool is None or not isinstance(call, FunctionCall) or call.namespace not in (None, call.name):
            return call.error(f"Unknown tool {call.name}. The tools are: {', '.join(self._tools) or 'none'}.")
        kind = "programmatic" if call.from_program else call.caller.type if call.caller else "direct"
        if not allows(self._definitions[call.name], kind):
            return call.error(f"{call.name} does not allow {kind} calls.")
        if tool.function is None:
            return call.error(f"{call.name} was defined without a function.")
        try:
            return Job(call, tool, partial(tool.function, **self._arguments(call, tool)))
        except Exception as error:  # a model's own validators may raise anything
            cause = explain(error, "") if isinstance(error, ValidationError) else error
            return call.error(f"Invalid arguments for {call.name}: {cause}")

    def _arguments(self, call: FunctionCall, tool: FunctionTool) -> Json:
        arguments = call.parsed_arguments
        if tool.input_model:
            return tool.bind(arguments)
        # jsonschema does its arithmetic in floats; the tool still gets every digit.
        if problem := self._validators[call.name](json.loads(call.arguments.strip() or "{}")):
            raise ValueError(f"{problem.json_path}: {problem.message}")
        return arguments
