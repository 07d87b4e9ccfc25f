"""One set of tests for both stores, and then what is particular to each."""

import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import redis

from ptc_lab.store import Entry, StoreError, base, open_store, sqlite


def opened(location):
    return open_store(location, upgrade=lambda database: [])


def test_a_key_keeps_every_value_in_order_and_each_once(state):
    store = opened(state)
    for entry in (Entry(b"one", ["a", "b"]), Entry(b"\xff two", ["b"]), Entry(b"one", ["a", "b"])):
        store.add(entry)
    assert opened(state).find(["a", "b", "absent"]) == {"a": [b"one"], "b": [b"one", b"\xff two"]}
    assert store.find([]) == {}


def test_forty_thousand_keys_are_one_look_up(state):
    store = opened(state)
    store.add(Entry(b"one", ["39999"]))
    assert store.find([str(number) for number in range(40_000)]) == {"39999": [b"one"]}


def test_no_write_is_lost_among_threads_and_stores(state):
    stores = [opened(state), opened(state)]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: stores[number % 2].add(Entry(b"%d" % number, ["key"])), range(200)))
    assert sorted(map(int, stores[0].find(["key"])["key"])) == list(range(200))


@pytest.mark.slow
def test_an_entry_expires_and_a_newer_one_under_its_key_stays(state, monkeypatch):
    store = opened(state)
    monkeypatch.setattr(base, "LIFETIME_SECONDS", 2)
    store.add(Entry(b"old", ["shared", "own"], pin="waiting"))
    while store.find(["own"]):
        time.sleep(0.05)
    store.add(Entry(b"new", ["shared"]))
    assert store.find(["shared", "own"]) == {"shared": [b"new"]}


DAEMON = """
import os, sys
from ptc_lab.store import Entry, open_store

store = open_store(sys.argv[1] or None, upgrade=list)
store.add(Entry(b"parent", ["key"]))
parent_has_ended, held_by_parent = os.pipe()
if os.fork():
    sys.exit()
os.close(held_by_parent)
store.add(Entry(b"early", ["key"]))
os.read(parent_has_ended, 1)
store.add(Entry(b"late", ["key"]))
print(store.find(["key"])["key"], flush=True)
os._exit(0)
"""
ALL_WRITES = [b"parent", b"early", b"late"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_daemon_loses_no_write_when_its_parent_exits(state):
    subprocess.check_output([sys.executable, "-c", DAEMON, state])
    assert opened(state).find(["key"]) == {"key": ALL_WRITES}


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_daemon_keeps_the_temporary_store():
    assert subprocess.check_output([sys.executable, "-c", DAEMON, ""], text=True) == f"{ALL_WRITES}\n"


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("", "is empty"),
        (":hunter2@127.0.0.1:6379/0", "put redis:// before it"),
        ("localhost:6379", "put redis:// before it"),
        ("postgres://me:hunter2@127.0.0.1/db", "postgres:// URL"),
        ("redis://:hunter2@127.0.0.1:port", "not valid"),
        (Path("redis://:hunter2@127.0.0.1:1"), "not valid"),
        ("absent/folder/state.db", "No such file"),
    ],
)
def test_a_bad_location_is_refused_without_its_password(location, cause):
    with pytest.raises(StoreError, match=cause) as caught:
        opened(location)
    assert "hunter2" not in str(caught.value)


def test_redis_that_is_down_is_an_error_and_works_again_once_it_is_back(redis_server):
    store = opened(redis_server.url)
    store.add(Entry(b"one", ["a"]))
    redis_server.stop()
    for attempt in (lambda: store.find(["a"]), lambda: store.add(Entry(b"", ["b"])), lambda: opened(redis_server.url)):
        with pytest.raises(StoreError, match="Redis does not answer") as caught:
            attempt()
        assert "hunter2" not in str(caught.value)
    redis_server.start()
    assert store.find(["a"]) == {"a": [b"one"]}


def test_redis_errors_quote_neither_the_password_nor_the_value(redis_server):
    with pytest.raises(StoreError, match="refused the user name or password"):
        opened(redis_server.url.replace("hunter2", "wrong"))
    store = opened(redis_server.url)
    redis.Redis.from_url(redis_server.url).config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="maxmemory") as caught:
        store.add(Entry(b"PRIVATE", ["a"]))
    assert "PRIVATE" not in str(caught.value)


def test_everything_in_redis_expires(redis_server):
    opened(redis_server.url).add(Entry(b"one", ["a", "b"]))
    client = redis.Redis.from_url(redis_server.url)
    assert [0 < client.ttl(name) <= 30 * 86400 for name in client.scan_iter()] == [True] * 3


def test_a_redis_url_without_the_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    monkeypatch.delitem(sys.modules, "ptc_lab.store.redis", raising=False)
    with pytest.raises(StoreError, match=r"ptc-lab\[redis\]"):
        opened("redis://127.0.0.1:1")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "cannot be used as a store"),
        ("CREATE TABLE mine (a)", "some other database"),
        (
            f"CREATE TABLE t (a); PRAGMA application_id = {int.from_bytes(b'PTCr')}; PRAGMA user_version = 9",
            "version 9",
        ),
    ],
)
def test_some_other_file_is_left_alone(tmp_path, script, cause):
    path = tmp_path / "mine"
    if script:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
    else:
        path.write_text("My notes. " * 50)
    before = path.read_bytes(), path.stat().st_mode
    with pytest.raises(StoreError, match=cause):
        opened(path)
    assert (path.read_bytes(), path.stat().st_mode) == before


def test_a_full_file_drops_the_oldest_entries_and_pinned_ones_last(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "MAX_BYTES", 200_000)
    store = opened(tmp_path / "state.db")
    store.add(Entry(b"waits", ["waits"], pin="one"))
    store.add(Entry(b"waited", ["waited"], pin="two"))
    store.add(Entry(b"ended", ["ended"], unpin=["two"]))
    for number in range(400):
        store.add(Entry(b"x" * 2000, [str(number)]))
    assert store.find(["waits", "waited", "ended", "0", "399"]).keys() == {"waits", "399"}


def test_old_pinned_entries_leave_room_for_new_unpinned_ones():
    store = sqlite.SqliteStore.in_memory(200_000)
    for number in range(400):
        store.add(Entry(b"x" * 1000, [f"pinned {number}"], pin=str(number)))
    recent = [f"recent {number}" for number in range(20)]
    for key in recent:
        store.add(Entry(b"x" * 1000, [key]))
    assert store.find(["pinned 0", "pinned 399", *recent]).keys() == {"pinned 399", *recent}
