"""From an item that awaits the client to what happens next. A failure becomes a JSON error for the model."""

import inspect
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import ValidationError

from ..wire.errors import ParseError, ToolError, explain
from ..wire.items import Call, CallOutput, FunctionCall, Item
from ..wire.kinds import ANSWERED_BY, pending_call_id
from ..wire.responses import to_input
from ..wire.tools import BaseTool, FunctionTool, Tool, allows, flatten, name_of, script_name
from ..wire.values import Json
from .results import Need

log = logging.getLogger("ptc_lab.loop")


@dataclass(slots=True, eq=False)
class Job:
    """A call that passed its checks."""

    place: int
    call: Call
    tool: BaseTool
    work: Callable[[], Any]
    is_async: bool

    def returned(self, value: object) -> CallOutput:
        try:
            return self.call.result(value, self.tool)
        except Exception as error:
            log.exception("What %s returned cannot be sent as JSON", self.tool.name)
            return self.call.error(f"{self.tool.name} ran, but its result cannot be sent ({type(error).__name__}).")

    def raised(self, error: BaseException) -> CallOutput:
        return _failure(self.call, error)

    def unfinished(self, why: str) -> CallOutput:
        return self.call.error(f"{self.tool.name} {why}. It may still take effect.")


def _failure(call: Call, error: BaseException) -> CallOutput:
    """An exception's text may hold anything, such as a database's password, so only the log gets it."""
    if isinstance(error, ToolError):
        return call.error(str(error))
    log.error("The tool %s failed in call %s", call.name, call.call_id, exc_info=error)
    return call.error(type(error).__name__)


def _validator(tool: FunctionTool) -> Callable[[Any], Any]:
    """From arguments to their worst fault. Only a handwritten schema needs jsonschema, which is slow to import."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry

    validator = Draft202012Validator(tool.input_schema, registry=Registry())  # empty, so a $ref is never fetched
    return lambda arguments: best_match(validator.iter_errors(arguments))


class Dispatcher:
    def __init__(self, tools: Sequence[Tool], definitions: list[Json]) -> None:
        self._tools = {(each.namespace, each.name): each for each in tools if isinstance(each, BaseTool)}
        self._definitions = {(space, name_of(each)): each for space, each in flatten(definitions)}
        self._async = {key: inspect.iscoroutinefunction(each.function) for key, each in self._tools.items()}
        self._validators = {
            each: _validator(each)
            for each in self._tools.values()
            if isinstance(each, FunctionTool) and not each.input_model
        }

    def _key(self, call: Call) -> tuple[str | None, str]:
        """A deferred tool outside any namespace is called with its own name for one."""
        own = call.namespace == call.name and (call.namespace, call.name) not in self._definitions
        return None if own else call.namespace, call.name

    def has(self, call: Call) -> bool:
        return self._key(call) in self._tools

    def prepare(self, place: int, call: Item, *, approved: bool) -> Job | CallOutput | Need:
        """A job, the refusal to run one, or what the caller must give first."""
        if not isinstance(call, Call):
            return "approval" if call.type == "mcp_approval_request" else "answer"
        key = self._key(call)
        tool, definition = self._tools.get(key), self._definitions.get(key, {})
        custom = definition.get("type") == "custom"
        if not definition or custom == isinstance(call, FunctionCall) or not (tool or custom):
            names = ", ".join(script_name(space, {"name": name}) for space, name in self._tools)
            return call.error(f"Unknown tool {call.name}. The tools are: {names or 'none'}.")
        kind = "programmatic" if call.from_program else call.caller.type if call.caller else "direct"
        if not allows(definition, kind):
            return call.error(f"{call.name} does not allow {kind} calls.")
        if tool is None or tool.function is None:
            return "answer" if custom else call.error(f"{call.name} was defined without a function.")
        try:
            work = self._bound(call, tool, tool.function)
        except (ValidationError, ParseError) as error:
            cause = explain(error, "") if isinstance(error, ValidationError) else error
            return call.error(f"Invalid arguments for {call.name}: {cause}")
        except Exception as error:  # a model's own validators may raise anything
            return _failure(call, error)
        if not approved and tool.needs_approval and _asks_first(tool, work):
            return "approval"
        return Job(place, call, tool, work, self._async[key])

    def _bound(self, call: Any, tool: BaseTool, function: Callable[..., Any]) -> partial[Any]:
        if not isinstance(tool, FunctionTool):
            return partial(_call, function, call.input)
        arguments = call.parsed_arguments
        if tool.input_model:
            arguments = tool.bind(arguments)
        # jsonschema does its arithmetic in floats; the tool still gets every digit.
        elif problem := self._validators[tool](json.loads(call.arguments.strip() or "{}")):
            raise ParseError(f"{problem.json_path}: {problem.message}")
        return partial(_call, function, **arguments)


def _call(function: Callable[..., Any], /, *positional: object, **named: object) -> Any:
    """Keeps a call's own arguments apart from those of a tool that is itself a partial."""
    return function(*positional, **named)


def _asks_first(tool: BaseTool, work: partial[Any]) -> bool:
    try:
        return not callable(tool.needs_approval) or bool(tool.needs_approval(*work.args[1:], **work.keywords))
    except Exception:
        log.exception("needs_approval of %s failed, so the call waits for approval", tool.name)
        return True


def denial(call: Item) -> Json:
    if isinstance(call, Call):
        return to_input([call.error(f"The user denied this call to {call.name}. It did not run.")])[0]
    return reply(call, {"approve": False})


def reply(asked: Item, given: object) -> Json:
    """The answer to an item, from the fields that only the caller can know."""
    if isinstance(asked, Call):
        return to_input([asked.result(given)])[0]
    (item,) = to_input([asked])
    name = pending_call_id(item)
    if not isinstance(given, dict):
        raise ValueError(f"answers[{name!r}]: expected a dict, with the fields of a {ANSWERED_BY[asked.type]}")
    usual: dict[str, Json] = {
        "mcp_approval_request": {"approval_request_id": name},
        "tool_search_call": {"call_id": name, "execution": "client", "status": "completed"},
        "local_shell_call": {"call_id": name, "id": name},
    }
    link = {"caller": item["caller"]} if item.get("caller") else {}
    return {**usual.get(asked.type, {"call_id": name}), **given, "type": ANSWERED_BY[asked.type], **link}
