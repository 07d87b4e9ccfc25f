"""Converts a state file of version 1, which ptc-lab 0.2.0 wrote, to today's records."""

import sqlite3
import time
from collections.abc import Iterator

from ..store import Entry, Store
from ..wire.json_values import Json
from ..wire.kinds import pending_call_id
from .encoding import decode
from .memory import UNKNOWN_PREFIX_HASH, make_entry
from .records import Record, Response, keys_of_response, make_record, program_ids, waiting_program_ids

# Each row of `turns` is one response. Each of its keys starts with the 24 characters of its owner.
_READ_RESPONSES = """
    SELECT made, body, (SELECT substr(key, 1, 24) FROM keys WHERE keys.turn = turns.id) AS owner
    FROM turns WHERE owner IS NOT NULL ORDER BY id
"""
_MIGRATED_KEY = "migrated from version 1"


def has_migrated_records(store: Store) -> bool:
    """Tell whether a store may still hold records that came from version 1."""
    return bool(store.find([_MIGRATED_KEY]))


def migrated_owner(hash_of_credentials: str) -> str:
    """Return the owner of the records that version 1 kept for these credentials."""
    return f"version-1-{hash_of_credentials}"


def entries_from_version_1(database: sqlite3.Connection) -> Iterator[tuple[float, Entry]]:
    """Yield the entry for each response in the old tables, with the time at which it was added."""
    waiting_records: dict[tuple[str, str], Record] = {}  # by owner and "call <call_id>", as version 1 named a parent
    for added, body, owner in database.execute(_READ_RESPONSES):
        old = decode(body)
        response = Response(old["output"], _streamed_items(old), old["ids"], old["stored"])

        parent = waiting_records.get((owner, old["parent"]))
        if parent is not None and waiting_program_ids(parent.items).isdisjoint(program_ids(response.items)):
            parent = None
        record = make_record(response, prefix_hash=UNKNOWN_PREFIX_HASH, parent=parent, tool_outputs=old["answers"])

        for item in record.items:
            if call_id := pending_call_id(item):
                waiting_records[owner, f"call {call_id}"] = record
        keys = keys_of_response(response, record, parent)
        yield added, make_entry(record, keys, owner=migrated_owner(owner))

    # This mark is the newest entry and is pinned, so it outlasts all the records above.
    yield time.time(), Entry(b"", keys=[_MIGRATED_KEY], pin=_MIGRATED_KEY)


def _streamed_items(old: Json) -> list[Json]:
    """Version 1 kept only the fields in which a `done` event may differ, by the item's id."""
    return [item | old["done"].get(item.get("id"), {}) for item in old["output"]]
