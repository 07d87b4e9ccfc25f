"""The rules that one request shows by itself, with no record of what the API sent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pydantic_core import from_json

from ..wire.tools import HOSTED, allows, flatten
from ..wire.values import Json, is_json
from .rules import RULES

CALLS = frozenset({"function_call", "custom_tool_call", "shell_call", "apply_patch_call"})
OUTPUTS = frozenset(f"{kind}_output" for kind in CALLS)
PROGRAM_FIELDS = {
    "program": ("id", "call_id", "code", "fingerprint"),
    "program_output": ("id", "call_id", "result", "status"),
}
_RANKS = {rule: rank for rank, rule in enumerate(RULES)}


@dataclass(slots=True)
class Violation:
    rule: str
    what: str
    """Completes the sentence "The request ..."."""
    facts: Json = field(default_factory=dict)
    """Fills the rule's wording. `program` is the call_id of the program concerned."""

    @property
    def rank(self) -> int:
        return _RANKS[self.rule]


def program_of(item: Json) -> str | None:
    """The call_id of the program that an item's `caller` names."""
    caller = item.get("caller")
    return caller.get("caller_id") if caller and caller.get("type") == "program" else None


def dropped_program(program: str | None, *, linked: bool, what: str) -> Violation:
    """The reaction is recorded only where a call still names the program, so the two cases are two rules."""
    return Violation("program-dropped" if linked else "program-and-caller-dropped", what, {"program": program})


def violations(items: Sequence[Json], tools: Sequence[Json], *, whole: bool = True) -> Iterator[Violation]:
    """Judge a conversation. With `whole=False` its beginning is held by the server, and out of sight."""
    declared = {(space, each.get("name")): each for space, each in flatten(tools)}
    needs_json = {key for key, each in declared.items() if each.get("output_schema") is not None}
    spaced = {name for space, name in declared if space and (None, name) not in declared}
    calls: dict[object, Json] = {}
    programs: dict[object, int] = {}
    first_use: dict[str, int] = {}
    outputs: list[tuple[Json, bool]] = []

    for index, item in enumerate(items):
        kind = item.get("type")
        if kind in CALLS:
            calls[item.get("call_id")] = item
            if (program := program_of(item)) and program not in first_use:
                first_use[program] = index
            if "async_" in item or "parsed_arguments" in item:
                yield _added(index, "async_" if "async_" in item else "parsed_arguments")
            if spaced and item.get("name") in spaced and not item.get("namespace"):
                yield Violation("namespace-dropped", f"lacks the namespace of the call {item.get('call_id')}", item)
        elif kind in OUTPUTS:
            outputs.append((item, item.get("call_id") in calls))
        elif kind in PROGRAM_FIELDS:
            yield from _program_item(index, item)
            if kind == "program":
                programs[item.get("call_id")] = index
            elif item.get("call_id"):
                first_use.setdefault(item["call_id"], index)
        elif kind == "reasoning":
            if item.get("status", "") is None:
                yield _added(index, "status")
            after = items[index + 1] if index + 1 < len(items) else {"role": "user"}
            if after.get("role", "assistant") != "assistant" or after.get("type") in OUTPUTS:
                what = f"has the reasoning {item.get('id')} without what followed it"
                yield Violation("reasoning-stranded", what, {"id": item.get("id")})
        elif item.get("role") == "assistant" and isinstance(item.get("content"), list):
            for place, part in enumerate(item["content"]):
                if isinstance(part, dict) and "parsed" in part:
                    yield _added(index, f"content[{place}].parsed")

    yield from _pairs(calls, outputs, needs_json, whole)
    for program, index in first_use.items():
        if program not in programs and whole:
            yield dropped_program(program, linked=True, what=f"lacks the program {program} that input[{index}] names")
        elif programs.get(program, -1) > index:
            yield Violation("reordered", f"has input[{index}] before its program {program}")
    yield from _tools(list(declared.values()))


def _added(index: int, name: str) -> Violation:
    what = f"has a field that the API never sent: input[{index}].{name}"
    return Violation("unknown-field", what, {"index": index, "field": name})


def _program_item(index: int, item: Json) -> Iterator[Violation]:
    for name in PROGRAM_FIELDS[item["type"]]:
        if item.get(name) is None:
            what = f"lacks the {name} of the {item['type']} at input[{index}]"
            yield Violation("missing-field", what, {"index": index, "field": name})
    if item["type"] == "program" and item.get("id") is not None and not item["id"].startswith("cm"):
        yield Violation("program-id", f"gives a program the id {item['id']}", {"index": index, "id": item["id"]})


def _pairs(
    calls: dict[object, Json], outputs: list[tuple[Json, bool]], needs_json: set[tuple[str | None, object]], whole: bool
) -> Iterator[Violation]:
    for output, in_order in outputs:
        call_id = output.get("call_id")
        call = calls.get(call_id)
        if call is None:
            if whole:
                yield Violation("output-without-call", f"has an output for {call_id}, but no such call", output)
            continue
        if not in_order:
            yield Violation("reordered", f"has the output for {call_id} before the call")
        if (call.get("namespace"), call.get("name")) in needs_json and not _is_json(output.get("output")):
            yield Violation(
                "output-not-json", f"answers {call.get('name')} ({call_id}) with something that is not JSON"
            )
        if output.get("caller") != call.get("caller") and (program_of(output) or program_of(call)):
            what = f"lacks the call's caller on the output for {call_id}"
            if program_of(output):
                what = f"has different callers on the call {call_id} and its output"
            yield Violation("caller-lost", what, {"program": program_of(call) or program_of(output)})
    answered = {output.get("call_id") for output, _ in outputs}
    for call_id, call in calls.items():
        if call_id not in answered and not call.get("async"):
            yield Violation("call-without-output", f"has no output for the call {call_id}", {"call_id": call_id})


def _is_json(output: object) -> bool:
    if not isinstance(output, str):
        return False
    try:
        from_json(output, allow_inf_nan=False)  # several times faster, and a little stricter than JSON
    except (ValueError, TypeError):
        return is_json(output)
    return True


def _tools(declared: list[Json]) -> Iterator[Violation]:
    hosted = any(each.get("type") == HOSTED for each in declared)
    opted_in = any(allows(each, "programmatic") for each in declared)
    if hosted and not opted_in and len(declared) > 1:
        yield Violation("hosted-tool-unused", "has the hosted tool, but no tool that a program may call")
    if opted_in and not hosted:
        yield Violation("hosted-tool-missing", "lets programs call a tool, but lacks the hosted tool")
