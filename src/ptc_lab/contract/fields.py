"""One replayed item against its original: which fields failed to come back. All that is harmless is listed here."""

from collections.abc import Iterator
from typing import Any

from ..wire.json_values import Json, same_json
from ..wire.kinds import CALLS, calling_program, is_assistant_message, owning_program, text_of
from .ledger import Sent
from .losses import Altered

_EMPTY: tuple[object, ...] = (None, "", [], {})
_OUTPUT_ONLY = ("logprobs", "created_by", "parsed_arguments", "parsed", "async_")
_CHANGE_IN_A_STREAM = ("id", "fingerprint", "encrypted_content")


def alterations(sent: Sent, back: Json, at: int) -> Iterator[Altered]:
    for name, due in sent.item.items():
        got = back.get(name)
        if got == due or _survives(due, got) or _harmless(name, sent, got):
            continue
        part = ""
        if name == "content" and is_assistant_message(sent.item) and text_of(got).strip() == text_of(due).strip():
            part = _lost_beside_the_text(due, got)
            if not part:
                continue
        yield Altered(
            item=sent.item, at=at, field=name, due=due, absent=got is None or bool(part), part=part,
            program=owning_program(sent.item), turn=sent.turn,
        )  # fmt: skip


def _survives(due: Any, got: Any) -> bool:
    """Whether all that a value says is still there. An empty value says nothing."""
    if isinstance(due, dict) and isinstance(got, dict):
        return all(key in _OUTPUT_ONLY or _survives(each, got.get(key)) for key, each in due.items())
    if isinstance(due, list) and isinstance(got, list) and len(due) == len(got):
        return all(map(_survives, due, got))
    return bool(due == got or (due in _EMPTY and got in _EMPTY))


def _harmless(name: str, sent: Sent, got: Any) -> bool:
    item, due = sent.item, sent.item[name]
    if name in _OUTPUT_ONLY:
        return True
    if name == "status":  # a client may well say that a call is now completed
        return item.get("type") in CALLS or (got is None and item.get("type") in ("reasoning", "message"))
    if name in _CHANGE_IN_A_STREAM and got:  # a stream's `done` and `completed` differ, and either may go back
        return sent.turn.done is None or got == sent.turn.done.get(item.get("id"), {}).get(name)
    if name == "caller":
        return calling_program(item) is None and calling_program({"caller": got}) is None
    if name == "arguments" and isinstance(got, str) and isinstance(due, str):
        return same_json(due.strip() or "{}", got.strip() or "{}")
    if name == "phase" and "type" not in item:
        return True  # Chat has none: ours only says that calls follow, and their loss is told by itself
    return got is None and (item.get("type"), name) in (("message", "type"), ("reasoning", "id"))


def _lost_beside_the_text(due: Any, got: Any) -> str:
    """A message may go back as a bare string, unless its parts held more than text, such as citations."""
    parts = [each for each in got if isinstance(each, dict)] if isinstance(got, list) else []
    for part in due if isinstance(due, list) else ():
        for name, value in part.items() if isinstance(part, dict) else ():
            says_more = name not in ("type", "text", "refusal", *_OUTPUT_ONLY) and value not in _EMPTY
            if says_more and not any(_survives(value, each.get(name)) for each in parts):
                return str(name)
    return ""
