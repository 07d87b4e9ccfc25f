"""One replayed item against the one that the API sent: which differences matter, and under which rule."""

from collections.abc import Iterator
from typing import Any

from ..contract import Violation
from ..contract.request import PROGRAM_FIELDS, program_of
from ..wire.kinds import text_of
from ..wire.values import Json, same_json
from .ledger import Turn

_SEALED = ("fingerprint", "encrypted_content")
_RULE_OF = {"caller": "caller-lost", "namespace": "namespace-dropped"}
_HARMLESS = ("type", "logprobs", "created_by", "parsed_arguments", "async_")


def label(item: Json) -> str:
    return f"{item.get('type') or 'message'} {item.get('call_id') or item.get('id') or ''}".strip()


def in_contract(item: Json) -> bool:
    return item.get("type") in PROGRAM_FIELDS or program_of(item) is not None


def changes(sent: Json, back: Json, turn: Turn) -> Iterator[Violation]:
    required = PROGRAM_FIELDS.get(sent.get("type") or "", ())
    groups: dict[tuple[str, str], list[str]] = {}
    for name, value in sent.items():
        got = back.get(name)
        if got == value or not value or _harmless(name, sent, got, turn):
            continue
        if got is None and name in required:
            continue  # the request shows that by itself
        binding = name in required or (in_contract(sent) and name in ("name", "arguments", "input"))
        rule = _RULE_OF.get(name, "program-changed" if binding else "detail-lost")
        groups.setdefault((rule, "lacks" if got is None else "changes"), []).append(name)
    for (rule, verb), names in groups.items():
        what = f"{verb} the {' and '.join(names)} of the {label(sent)} that response {turn.number} sent"
        yield Violation(rule, what, {"program": program_of(sent), "lost": names[-1] if verb == "lacks" else None})


def _harmless(name: str, sent: Json, got: Any, turn: Turn) -> bool:
    if name in _HARMLESS or (name == "status" and sent.get("type") != "program_output"):
        return True
    if name in _SEALED and got and turn.streamed:  # `done` and `completed` differ, and either may go back
        return turn.done is None or got == turn.done.get(sent.get("id"), {}).get(name)
    if name == "caller":
        return program_of(sent) is None and program_of({"caller": got}) is None
    if name == "arguments" and isinstance(got, str) and isinstance(sent[name], str):
        return same_json(sent[name], got)
    if name == "content" and sent.get("type") == "message":
        return text_of(got).strip() == text_of(sent[name]).strip()
    return False
