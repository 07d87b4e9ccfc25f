"""Checks a call against its tool, and says what happens to it: it runs, it is refused, or it waits for the user."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import ValidationError

from ..contract.deferred_tools import loaded_tools
from ..wire.errors import ParseError, describe_validation_error
from ..wire.items import Call, FunctionCall, Item
from ..wire.json_values import Json, is_json
from ..wire.kinds import OUTPUT_TYPE_FOR
from ..wire.responses import parse_output, to_input
from ..wire.tools import AnyTool, BaseTool, FunctionTool, allows_caller, flatten_namespaces, name_in_program, tool_name
from .calls import call_id_of
from .outcomes import Outcome, failed, log, raised
from .results import Need

ToolKey = tuple[str | None, str | None]
"""A tool's namespace and name."""


@dataclass(slots=True, eq=False)
class Job:
    """A call for the tool runner."""

    index: int
    """Its place among the calls of its response."""
    call: Call
    tool: BaseTool | None = None
    work: Callable[[], Any] | None = None
    """Calls the tool with the checked arguments. It is None for a call that the user denied."""
    journal_key: str | None = None
    is_approved: bool = False
    was_started_before: bool = False
    """Whether we know that another resume has started the call. Only the journal can tell how that ended."""

    @property
    def is_denied(self) -> bool:
        """Whether the user denied the call. It is a job all the same, since the journal may know that it has run."""
        return self.work is None


class Dispatcher:
    """Knows a run's tools."""

    def __init__(self, tools: Sequence[AnyTool], definitions: list[Json]) -> None:
        self._tools: dict[ToolKey, BaseTool] = {}
        self._validators: dict[BaseTool, Callable[[Any], Any]] = {}
        for tool in tools:
            if isinstance(tool, BaseTool):
                self._tools[tool.namespace, tool.name] = tool
            if isinstance(tool, FunctionTool) and not tool.input_model:
                self._validators[tool] = _make_validator(tool)
        self._definitions: dict[ToolKey, Json] = {}
        self._declare(definitions)

    def learn_loaded_tools(self, items: list[Json]) -> None:
        """Take note of the tools that a search or an `additional_tools` item loads."""
        self._declare(loaded_tools(items))

    def _declare(self, definitions: list[Json]) -> None:
        for namespace, definition in flatten_namespaces(definitions):
            self._definitions.setdefault((namespace, tool_name(definition)), definition)

    def _key(self, call: Call) -> ToolKey:
        """A deferred tool that is in no namespace is called with its own name as the namespace."""
        if call.namespace == call.name and (call.namespace, call.name) not in self._definitions:
            return None, call.name
        return call.namespace, call.name

    def prepare(self, index: int, call: Item, *, is_approved: bool) -> Job | Outcome | Need:
        """Return a job for the call, the refusal to run it, or what the user must give first."""
        if not isinstance(call, Call):
            return "approval" if call.type == "mcp_approval_request" else "answer"
        key = self._key(call)
        tool = self._tools.get(key)
        definition = self._definitions.get(key, {})

        expected_type = "function" if isinstance(call, FunctionCall) else "custom"
        if definition.get("type") != expected_type:
            names = ", ".join(name_in_program(namespace, {"name": name}) for namespace, name in self._tools)
            return failed(call, "refused", f"Unknown tool {call.name}. The tools are: {names or 'none'}.")
        caller = _kind_of_caller(call)
        if not allows_caller(definition, caller):
            return failed(call, "refused", f"{call.name} does not allow {caller} calls.")
        if tool is None or tool.function is None:
            if isinstance(tool, FunctionTool):
                return failed(call, "refused", f"{call.name} was defined without a function.")
            return "answer"  # the tool is declared or loaded, but only the user can run it

        try:
            positional, named = self._arguments(call, tool)
        except ValidationError as error:
            return failed(call, "refused", f"Invalid arguments for {call.name}: {describe_validation_error(error, '')}")
        except ParseError as error:
            return failed(call, "refused", f"Invalid arguments for {call.name}: {error}")
        except Exception as error:  # a model's own validators may raise anything
            return raised(call, error, "refused")
        if not is_approved and _needs_approval(tool, positional, named):
            return "approval"
        return Job(index, call, tool, partial(tool.function, *positional, **named), is_approved=is_approved)

    def prepare_denied(self, index: int, call: Call) -> Job:
        """Return the job for a denied call. It has the tool's timeout, since it may wait for another resume."""
        return Job(index, call, self._tools.get(self._key(call)), work=None)

    def _arguments(self, call: Any, tool: BaseTool) -> tuple[list[str], Json]:
        """Return the positional and the keyword arguments for a call's function. Raise if they do not fit the tool."""
        if not isinstance(tool, FunctionTool):
            return [call.input], {}
        arguments = call.parsed_arguments
        if tool.input_model:
            return [], tool.bind(arguments)
        # jsonschema does its arithmetic in floats, so it gets its own copy. The tool still gets every digit.
        problem = self._validators[tool](json.loads(call.arguments.strip() or "{}"))
        if problem:
            raise ParseError(f"{problem.json_path}: {problem.message}")
        return [], arguments

    def output_from_user(self, call: Json, given: object) -> Json:
        """Return the item that answers a call, given the part of it that only the user can know."""
        (parsed,) = parse_output([call])
        if isinstance(parsed, Call):
            has_schema = self._definitions.get(self._key(parsed), {}).get("output_schema") is not None
            if has_schema and isinstance(given, str) and not is_json(given):
                given = json.dumps(given)  # under an output_schema, the API takes only JSON
            return to_input([parsed.result(given)])[0]

        call_id = call_id_of(call)
        output_type = OUTPUT_TYPE_FOR.get(call["type"], f"{call['type']}_output")
        if not isinstance(given, dict):
            raise ValueError(f"answers[{call_id!r}]: expected a dict, with the fields of a {output_type}")
        defaults: dict[str, Json] = {
            "mcp_approval_request": {"approval_request_id": call_id},
            "tool_search_call": {"call_id": call_id, "execution": "client", "status": "completed"},
            "local_shell_call": {"call_id": call_id, "id": call_id},
        }
        output = defaults.get(call["type"], {"call_id": call_id}) | given | {"type": output_type}
        if call.get("caller"):
            output["caller"] = call["caller"]
        return output


def _kind_of_caller(call: Call) -> str:
    if call.from_program:
        return "programmatic"
    return call.caller.type if call.caller else "direct"


def _make_validator(tool: FunctionTool) -> Callable[[Any], Any]:
    """Return a function that gives the worst fault in some arguments, or None."""
    # Only a handwritten schema needs jsonschema, which is slow to import.
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry

    validator = Draft202012Validator(tool.input_schema, registry=Registry())  # empty, so a $ref is never fetched
    return lambda arguments: best_match(validator.iter_errors(arguments))


def _needs_approval(tool: BaseTool, positional: list[str], named: Json) -> bool:
    if not callable(tool.needs_approval):
        return tool.needs_approval
    try:
        return bool(tool.needs_approval(*positional, **named))
    except Exception:
        log.exception("needs_approval of %s failed, so the call waits for approval", tool.name)
        return True
