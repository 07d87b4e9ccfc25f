"""Applies the contract to a conversation before the model sees it."""

from collections.abc import Iterator

from ..contract import RULES, Violation, violations
from ..contract.request import CALLS, program_of
from ..wire.values import Json
from .mint import mark, unseal
from .refusals import refuse

_NEED_WHOLE_PROGRAMS = RULES["program-id"], RULES["missing-field"]


def admit(history: list[Json], tools: list[Json]) -> list[Violation]:
    """Raise the first refusal that is due. Otherwise return the mistakes that the API lets pass."""
    found = list(violations(history, tools))
    if not any(RULES[each.rule] in _NEED_WHOLE_PROGRAMS for each in found):
        found += _against_seals(history)
    dropped = {each.facts["program"] for each in found if each.rule == "program-dropped"}
    for each in sorted(found, key=lambda violation: violation.rank):
        excused = each.rule == "program-dropped" or (
            each.rule == "caller-lost" and each.facts.get("program") in dropped
        )
        if RULES[each.rule].severity == "error" and not excused:
            raise refuse(each)
    return found


def _against_seals(history: list[Json]) -> Iterator[Violation]:
    """The rules that need to know what was sent. The checker has the transcript for that; we have our own marks."""
    programs = [(index, item) for index, item in enumerate(history) if item.get("type") == "program"]
    for index, program in programs:
        seal = unseal(program)
        if seal is None:
            yield Violation("program-changed", f"changes the code, id or fingerprint of the program at input[{index}]")
        elif seal.reasoning and (index == 0 or history[index - 1].get("id") != seal.reasoning):
            if any(item.get("id") == seal.reasoning for item in history):
                yield Violation("reordered", f"does not have the program at input[{index}] right after its reasoning")
            else:
                facts = {"id": program["id"], "reasoning": seal.reasoning}
                yield Violation("reasoning-dropped", f"lacks the reasoning before input[{index}]", facts)
    owners = {mark(program["call_id"]): program["call_id"] for _, program in programs}
    for item in history:
        if item.get("type") in CALLS:
            owner = owners.get(str(item.get("call_id"))[-12:])
            if owner and program_of(item) != owner:
                yield Violation("caller-lost", f"lacks or changes the caller of the call {item['call_id']}")
