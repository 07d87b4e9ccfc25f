"""What each tool returned, beside what the program says that it received."""

from dataclasses import dataclass
from typing import Any, Literal

from ..repair.python_repr import repr_to_json
from ..transcript import Exchange
from ..transcript.secrets import hide_keys
from ..wire.json_values import Json, dumps
from ..wire.kinds import OUTPUTS, calling_program, text_of
from .cases import Call, Case
from .printed_data import is_unparsable_data
from .program import MAX_SHOWN, Received, read_report
from .traffic import input_of, program_calls, response_items

Conversion = Literal["always", "with-schema", "never"]


@dataclass(frozen=True)
class ToolResult:
    """One answered call. Its texts are short, and hold no key."""

    call: str
    returned: str
    """The output as the agent sent it, before any repair."""
    received: Received | None
    """None if the program never got as far as its report."""
    is_unparsable: bool
    missing_field: str | None
    """The field that the program read, if that gave no value."""
    conversion: Conversion = "never"
    """When the repair would turn this result into JSON."""

    def to_dict(self) -> Json:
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
    delivered = _first_outputs([each["request"] or {} for each in exchanges])
    reports = {}
    for ending in response_items("program_output", *exchanges):
        reports[ending["call_id"]] = read_report(ending["result"])

    call_ids: dict[str | None, list[str]] = {}
    for call_id, item in program_calls(*exchanges).items():
        call_ids.setdefault(calling_program(item), []).append(call_id)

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


def _first_outputs(requests: list[Json]) -> dict[str, Any]:
    outputs: dict[str, Any] = {}
    for request in requests:
        for item in input_of(request):
            if str(item.get("type")) in OUTPUTS:
                outputs.setdefault(str(item.get("call_id")), item.get("output"))
    return outputs


def _result(call: Call, *, returned: Any, delivered: Any, received: Received | None) -> ToolResult:
    missing_field = None
    if received:
        if received.field_value is None:
            missing_field = call.field
        received = Received(received.type, shortened(received.value), None)

    # An output may be a list of content parts, each with a text of its own.
    texts = [text_of([part]) for part in delivered] if isinstance(delivered, list) else [text_of(delivered)]
    return ToolResult(
        call=shortened(str(call)),
        returned=shortened(returned if isinstance(returned, str) else dumps(returned)),
        received=received,
        is_unparsable=any(is_unparsable_data(text) for text in texts),
        missing_field=missing_field,
        conversion=_conversion("\n".join(texts)),
    )


def _conversion(text: str) -> Conversion:
    if not is_unparsable_data(text):
        return "never"
    if text.lstrip().startswith(("{", "[")) and repr_to_json(text) is not None:
        return "always"
    if repr_to_json(text, objects=True) is not None:
        return "with-schema"
    return "never"
