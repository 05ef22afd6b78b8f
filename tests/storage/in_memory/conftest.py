"""Storage's logic in this process, with no patch and no server."""

import queue
import threading

import pytest

from autopatch.storage import stores
from autopatch.storage.ahead import planning, runs, window
from autopatch.storage.cache import eviction, reader
from autopatch.storage.fs import destinations
from autopatch.storage.location import locate
from autopatch.storage.writes import drafts
from tests.rigs.memory_store import MemoryStore
from tests.rigs.runner import wait_until


@pytest.fixture
def settle(monkeypatch):
    """Waits for the threads that storage has started in this test, such as that of a guess that was dropped."""
    monkeypatch.setattr(window, "_IDLE_SECONDS", 0.01)
    # A SimpleQueue can miss its timeout, if another thread takes the item that woke this one.
    monkeypatch.setattr(window, "SimpleQueue", queue.Queue)
    earlier = set(threading.enumerate())

    def have_ended():
        return not any(each.name.startswith("autopatch-") for each in set(threading.enumerate()) - earlier)

    return lambda: wait_until(have_ended, pause=0.005)  # no join, which refuses a thread that is still starting


@pytest.fixture(autouse=True)
def store(monkeypatch, tmp_path, settle):
    store = MemoryStore()
    monkeypatch.setitem(stores._stores, "s3", store)
    monkeypatch.setenv("AUTOPATCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(drafts, "_start_uploader", lambda: None)  # a test says when each upload is due
    window._after_fork()  # each test is as a new process
    monkeypatch.setattr(planning, "_listings", runs.Listings())
    for name in ("_margin", "_misses", "_next_scan"):
        monkeypatch.setattr(eviction, name, 0)
    reader.is_read_whole.clear()
    destinations._last_keys.clear()
    yield store
    for draft in drafts.inside(locate("s3://bkt")):
        draft.abandon()
    settle()  # a thread that outlived the test would load the real store, over that of the next test


@pytest.fixture
def at():
    return lambda key: locate(f"s3://bkt/{key}")


@pytest.fixture
def put(store, at):
    """What another writer does."""
    return lambda key, content=b"x", **attributes: store._store(at(key), content, attributes)


@pytest.fixture
def fail(store):
    """Makes the next call of an operation fail as an outage does."""

    def outage():
        raise ConnectionRefusedError(111, "the store is away")

    return lambda operation: store.before.update({operation: outage})
