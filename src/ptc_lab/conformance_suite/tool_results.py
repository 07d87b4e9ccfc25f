"""Pair each tool output that the agent sent with what the program says that it received."""

from dataclasses import dataclass
from typing import Any, Literal

from ..repair.python_repr import repr_to_json
from ..transcript import Exchange
from ..transcript.secrets import hide_keys
from ..wire.json_values import Json, dumps, is_json
from ..wire.kinds import CALL_OUTPUT_TYPES, calling_program_id, text_of
from .cases import Case, NamedCall
from .printed_data import is_unparsable_data
from .program import MAX_SHOWN, Received, read_report
from .traffic import input_of, program_calls, response_items

Conversion = Literal["always", "with-schema", "never"]


@dataclass(frozen=True)
class ToolResult:
    """One call and its output. The texts are short, and hold no key."""

    tool_name: str
    call: str
    returned: str
    """The output as the agent sent it. The test's repair has not changed it, but a repair inside the agent may have."""
    received: Received | None
    """None if the program never got as far as its report."""
    is_unparsable: bool
    missing_field: str | None
    """The field that the program read, if that gave no value."""
    conversion: Conversion = "never"
    """When the repair would turn this result into JSON."""
    unparsed_type: str | None = None
    """Either "object" or "array" if the result is JSON of that type, but the program received it as a string."""

    def to_dict(self) -> Json:
        """Return this result's entry in the output of `--json`."""
        received = None
        if self.received:
            received = {"type": self.received.type, "value": self.received.value}
        return {"call": self.call, "returned": self.returned, "received": received, "unparsable": self.is_unparsable}


def shortened(text: str) -> str:
    """Return the start of a text, with keys hidden."""
    text = hide_keys(text)
    if len(text) > MAX_SHOWN:
        return text[:MAX_SHOWN] + "…"
    return text


def tool_results(case: Case, exchanges: list[Exchange], agent_requests: list[Json]) -> list[ToolResult]:
    """Return each distinct result of a case. `agent_requests` are the requests before any repair."""
    returned = _first_outputs(agent_requests)
    delivered = _first_outputs([exchange["request"] or {} for exchange in exchanges])
    reports = {}
    for program_output in response_items("program_output", *exchanges):
        reports[program_output["call_id"]] = read_report(program_output["result"])

    call_ids: dict[str | None, list[str]] = {}
    for call_id, item in program_calls(*exchanges).items():
        call_ids.setdefault(calling_program_id(item), []).append(call_id)

    results = []
    for program, ids in call_ids.items():
        report = reports.get(program, [])
        for index, (call, call_id) in enumerate(zip(case.calls, ids, strict=False)):
            if call_id not in delivered:
                continue
            result = _result(
                call,
                returned=returned.get(call_id, delivered[call_id]),
                delivered=delivered[call_id],
                received=report[index] if index < len(report) else None,
            )
            results.append(result)
    return list(dict.fromkeys(results))


def suggest_schemas(results: list[ToolResult]) -> dict[str, Json]:
    """Return, by tool name, a schema with which programs would receive a tool's JSON as data and not as a string.

    A schema gives only the type. A few results cannot show which fields a tool always returns.
    """
    types_by_tool: dict[str, set[str]] = {}
    for result in results:
        if result.unparsed_type:
            types_by_tool.setdefault(result.tool_name, set()).add(result.unparsed_type)

    schemas: dict[str, Json] = {}
    for name, types in types_by_tool.items():
        if len(types) == 1:
            schemas[name] = {"type": types.pop()}
        else:
            schemas[name] = {"type": sorted(types)}
    return schemas


def _first_outputs(requests: list[Json]) -> dict[str, Any]:
    """Return the first output that was sent for each call, by `call_id`."""
    outputs: dict[str, Any] = {}
    for request in requests:
        for item in input_of(request):
            if str(item.get("type")) in CALL_OUTPUT_TYPES:
                outputs.setdefault(str(item.get("call_id")), item.get("output"))
    return outputs


def _result(call: NamedCall, *, returned: Any, delivered: Any, received: Received | None) -> ToolResult:
    """Describe one call. `returned` is the output before the test's repair, and `delivered` the one after it."""
    missing_field = None
    if received:
        if received.field_value is None:
            missing_field = call.field
        received = Received(received.type, shortened(received.value), None)

    # An output may be a list of content parts, each with a text of its own.
    if isinstance(delivered, list):
        texts = [text_of([part]) for part in delivered]
    else:
        texts = [text_of(delivered)]
    whole_text = "\n".join(texts)

    unparsed_type = None
    is_text_only = all(texts)  # a result with an image or a file cannot have a schema, and nor can a custom tool
    if received and received.type == "string" and is_text_only and not call.is_for_custom_tool:
        unparsed_type = _container_type(whole_text)

    return ToolResult(
        tool_name=call.name,
        call=shortened(str(call)),
        returned=shortened(returned if isinstance(returned, str) else dumps(returned)),
        received=received,
        is_unparsable=any(is_unparsable_data(text) for text in texts),
        missing_field=missing_field,
        conversion=_conversion(whole_text),
        unparsed_type=unparsed_type,
    )


def _container_type(text: str) -> str | None:
    """Return "object" or "array" if a text is JSON of that type, and otherwise None."""
    if not is_json(text):
        return None
    first_character = text.lstrip()[0]
    return {"{": "object", "[": "array"}.get(first_character)


def _conversion(text: str) -> Conversion:
    """Return when the repair would turn a text into JSON."""
    if not is_unparsable_data(text):
        return "never"
    if text.lstrip().startswith(("{", "[")) and repr_to_json(text) is not None:
        return "always"
    if repr_to_json(text, objects=True) is not None:
        return "with-schema"
    return "never"
