"""The stand-in keeps no history. Instead each id that it makes says where the item stood, and vouches for it."""

import hashlib
import json
import re
from functools import lru_cache
from typing import NamedTuple

from ..wire.json_values import Json, is_json

REASONED, PROGRAM, LAST, SPACED = 1, 2, 4, 8
"""Reasoning opens the run; it has a program; no call follows in the same response; the call has a namespace."""

_LEAD = "0" * 20 + "57a4d14"  # real ids share a long prefix too
_STAMP = re.compile(rf"(?:call_s|[a-z]+_{_LEAD})([0-9a-f]{{14}})([0-9a-f]{{4}})([0-9a-f])([0-9a-f]{{4}})")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Stamp(NamedTuple):
    run: str
    """Names a program with all its calls, or one batch of direct calls. It starts with the run's place in the
    conversation."""
    number: int
    """A call's number in the run, from 1. A program has 0, and its result the number after its last call."""
    flags: int
    check: str
    """Of the content that must not change."""

    def _text(self) -> str:
        return f"{self.run}{self.number:04x}{self.flags:x}{self.check}"

    def id(self, prefix: str) -> str:
        return f"{prefix}_{_LEAD}{self._text()}"

    @property
    def call_id(self) -> str:
        return f"call_s{self._text()}"

    def head(self) -> "Stamp":
        """The stamp of the run's reasoning and program."""
        return Stamp(self.run, 0, self.flags & (REASONED | PROGRAM), self.run[-4:])


def read_stamp(name: object) -> Stamp | None:
    """None for an id from anywhere else."""
    return _read(name) if isinstance(name, str) and len(name) < 64 else None


@lru_cache(4096)
def _read(name: str) -> Stamp | None:
    found = _STAMP.fullmatch(name)
    return found and Stamp(found[1], int(found[2], 16), int(found[3], 16), found[4])


def check_of_call(run: str, call: Json) -> str:
    text = str(call.get("arguments", call.get("input")))
    check = _check_of_call if len(text) > 1000 else _remembered_check
    return check(run, str(call.get("type")), call.get("namespace") or None, call.get("name"), text)


def _check_of_call(run: str, kind: str, namespace: str | None, name: str | None, text: str) -> str:
    if kind == "function_call" and is_json(text := text.strip() or "{}"):  # spacing and key order may change
        text = json.dumps(json.loads(text), sort_keys=True)
    return digest(run, kind, namespace, name, text)[:4]


_remembered_check = lru_cache(4096)(_check_of_call)


def check_of_result(result: Json) -> str:
    return digest(result.get("status"), result.get("result"))[:4]


def fingerprint(program: Json, now: int, stage: str = "completed") -> str:
    """It catches accidents. With no secret in it, it is no signature."""
    return f"standin.{digest(program.get('call_id'), program.get('code'), now, stage)[:24]}.{now}"


def seed_of(program: Json) -> int:
    """Where a program's `Math.random` starts."""
    return int(digest(program["call_id"])[:8], 16)


def time_of(program: Json) -> int:
    """The moment at which a program's clock stands."""
    moment = str(program.get("fingerprint")).rpartition(".")[2]
    return int(moment) if moment.isdecimal() and len(moment) < 16 else 0
