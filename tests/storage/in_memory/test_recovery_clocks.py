"""Which is newer, the unsent file or the object, when each has its time from another clock."""

import os
import time
from types import SimpleNamespace

import pytest

from autopatch.storage.fs.files import draft_under, open_file
from autopatch.storage.stores.protocol import SECOND
from autopatch.storage.writes import recovery
from tests.rigs import memory_store


@pytest.fixture
def leave_unsent(at, put, fail):
    """Puts an object, and leaves a file for the same key that was written `later` seconds after it."""

    def leave(later):
        now = time.time()
        put("a", b"object")
        with pytest.raises(ConnectionRefusedError), open_file(at("a"), "wb") as file:
            data = draft_under(file).spool.data
            file.write(b"file")
            fail("put")
        os.utime(data, (now + later, now + later))

    return leave


@pytest.mark.parametrize("ahead", [-600, 0, 600])
@pytest.mark.parametrize("tick", [1, SECOND], ids=["fine", "whole seconds"])
@pytest.mark.parametrize(("later", "expected"), [(-0.01, b"object"), (30, b"file")])
def test_the_newer_wins_whatever_the_servers_clock(store, leave_unsent, monkeypatch, ahead, tick, later, expected):
    clock = SimpleNamespace(time_ns=lambda: (time.time_ns() + ahead * SECOND) // tick * tick)
    monkeypatch.setattr(memory_store, "time", clock)
    leave_unsent(later)
    list(recovery.recover(dry_run=False))
    assert store.contents() == {"a": expected}


@pytest.mark.slow
def test_a_slow_listing_is_not_taken_for_a_wrong_clock(store, leave_unsent):
    leave_unsent(later=2)
    store.before["pages"] = lambda: time.sleep(2.5)
    list(recovery.recover(dry_run=False))
    assert (store.contents(), store.before) == ({"a": b"file"}, {})
