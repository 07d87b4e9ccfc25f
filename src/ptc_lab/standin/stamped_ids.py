"""Ids that carry a stamp: a short record of where an item belongs, and of what it held.

The stand-in keeps no copy of a conversation that is not stored. It must still notice when a client drops, changes or
reorders items. So it writes a stamp into the ids of programs, calls and their reasoning. When the client sends the ids
back, `rebuild_ledger.py` works out from the stamps what was sent.

Stamps divide items into groups. A group is a program with all its calls and its `program_output`, or one batch of
direct calls. The reasoning item before either belongs to the group too.
"""

import hashlib
import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ..wire.json_values import Json, is_json

# The bits of `Stamp.flags`.
HAS_REASONING = 1
"""The group starts with a reasoning item."""
HAS_PROGRAM = 2
"""The group is a program, and not a batch of direct calls."""
IS_LAST_CALL = 4
"""No other call follows this one in the same response."""
HAS_NAMESPACE = 8
"""The call has a `namespace`."""

SUBAGENT_MARK = "5aba6e"
"""Starts the random digits of a subagent's group. It still shows that if the client drops the `agent` field."""

_MAX_GROUP_NUMBER = 0xFFF
_ID_PADDING = "0" * 20 + "57a4d14"
"""Comes before the stamp in an item's `id`. The real API's ids share a long prefix too."""

_STAMPED_ID = re.compile(
    rf"(?:call_s|[a-z]+_{_ID_PADDING})"
    r"(?P<group_id>[0-9a-f]{14})"
    r"(?P<number>[0-9a-f]{4})"
    r"(?P<flags>[0-9a-f])"
    r"(?P<checksum>[0-9a-f]{4})"
)

# Each request repeats the ids and calls of the one before, so both are cached. The length limits keep the caches small.
_CACHE_SIZE = 4096
_MAX_ID_LENGTH = 63
_MAX_CACHED_ARGUMENTS_LENGTH = 1000

_MAX_TIME_DIGITS = 15


class Stamp(NamedTuple):
    """What the id of one item says about that item."""

    group_id: str
    """14 hex digits. The first 3 are the `group_number`, and the rest are random."""
    number: int
    """A call's number in its group, from 1. The program and the reasoning have 0. The `program_output` has the number
    after the last call."""
    flags: int
    checksum: str
    """4 hex digits, made from the fields that the client must not change."""

    @property
    def group_number(self) -> int:
        """Return the group's number in the conversation, from 1."""
        return int(self.group_id[:3], 16)

    @property
    def is_from_subagent(self) -> bool:
        """Tell whether a subagent made this group."""
        return self.group_id[3:].startswith(SUBAGENT_MARK)

    @property
    def call_id(self) -> str:
        """Return the `call_id` that carries this stamp."""
        return f"call_s{self._encode()}"

    def item_id(self, prefix: str) -> str:
        """Return the `id` that carries this stamp. The prefix tells the type of item, such as "fc" for a call."""
        return f"{prefix}_{_ID_PADDING}{self._encode()}"

    def group_stamp(self) -> "Stamp":
        """Return the stamp of this group's program and reasoning. Any stamp of the group gives the same one."""
        group_flags = self.flags & (HAS_REASONING | HAS_PROGRAM)
        return Stamp(group_id=self.group_id, number=0, flags=group_flags, checksum=self.group_id[-4:])

    def _encode(self) -> str:
        return f"{self.group_id}{self.number:04x}{self.flags:x}{self.checksum}"


def new_group_stamp(group_number: int, random_digits: str, flags: int) -> Stamp:
    """Return the stamp that starts a group. `random_digits` are 11 hex digits."""
    group_id = f"{min(group_number, _MAX_GROUP_NUMBER):03x}{random_digits}"
    return Stamp(group_id=group_id, number=0, flags=flags, checksum="").group_stamp()


def read_stamp(identifier: object) -> Stamp | None:
    """Return the stamp in an `id` or a `call_id`. Return None if it has none, as when another server made it."""
    if not isinstance(identifier, str) or len(identifier) > _MAX_ID_LENGTH:
        return None
    return _decode_stamp(identifier)


@lru_cache(_CACHE_SIZE)
def _decode_stamp(identifier: str) -> Stamp | None:
    match = _STAMPED_ID.fullmatch(identifier)
    if match is None:
        return None
    return Stamp(
        group_id=match["group_id"],
        number=int(match["number"], 16),
        flags=int(match["flags"], 16),
        checksum=match["checksum"],
    )


def digest(*parts: object) -> str:
    """Return a hash of some JSON values, as 64 hex digits."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def call_checksum(group_id: str, call: Json) -> str:
    """Return the checksum for a call's stamp. It covers the call's type, namespace, name and arguments."""
    arguments = str(call.get("arguments", call.get("input")))
    compute: Callable[..., str] = _cached_call_checksum
    if len(arguments) > _MAX_CACHED_ARGUMENTS_LENGTH:
        compute = _compute_call_checksum
    return compute(
        group_id=group_id,
        call_type=str(call.get("type")),
        namespace=call.get("namespace") or None,
        name=call.get("name"),
        arguments=arguments,
    )


def _compute_call_checksum(
    *, group_id: str, call_type: str, namespace: str | None, name: str | None, arguments: str
) -> str:
    if call_type == "function_call":
        # A client may parse the arguments and write them again. Other spacing or key order is not a change.
        arguments = arguments.strip() or "{}"
        if is_json(arguments):
            arguments = json.dumps(json.loads(arguments), sort_keys=True)
    return digest(group_id, call_type, namespace, name, arguments)[:4]


_cached_call_checksum = lru_cache(_CACHE_SIZE)(_compute_call_checksum)


def program_output_checksum(program_output: Json) -> str:
    """Return the checksum for the stamp of a `program_output`. It covers the item's status and result."""
    return digest(program_output.get("status"), program_output.get("result"))[:4]


def fingerprint(program: Json, now: int, stage: str = "completed") -> str:
    """Return the `fingerprint` of a program that was written at the Unix time `now`.

    In a stream, the `stage` "added" and the stage "done" each have a fingerprint of their own. A fingerprint shows
    that a program was changed by accident. It is not a signature, because no secret goes into it.
    """
    program_hash = digest(program.get("call_id"), program.get("code"), now, stage)[:24]
    return f"standin.{program_hash}.{now}"


def random_seed_of(program: Json) -> int:
    """Return the seed of a program's `Math.random`. It comes from the `call_id`, so it is the same on every resume."""
    return int(digest(program["call_id"])[:8], 16)


def frozen_time_of(program: Json) -> int:
    """Return the Unix time that a program's `Date` always shows. It is the end of the fingerprint, or else 0."""
    _, _, timestamp = str(program.get("fingerprint")).rpartition(".")
    if timestamp.isdecimal() and len(timestamp) <= _MAX_TIME_DIGITS:
        return int(timestamp)
    return 0
