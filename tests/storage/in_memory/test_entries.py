"""Who waits for another process's download of a large object."""

import fcntl
import random
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from autopatch.storage.cache.entry import Entry
from autopatch.storage.stores.download import BLOCK

CONTENT = random.Random(0).randbytes(12 * BLOCK)
TAIL = range(11 * BLOCK, len(CONTENT))


@pytest.fixture
def entry(store, at, put):
    """All but its tail is there."""
    put("a", CONTENT)
    with Entry(store.head(at("a")), CONTENT[: TAIL.start]) as entry:
        yield entry


def test_who_needs_all_of_it_waits_however_little_is_left(store, entry):
    with ThreadPoolExecutor() as pool, open(entry.path) as other_rank:
        fcntl.flock(other_rank, fcntl.LOCK_EX)
        fetched = pool.submit(entry.fetch)
        assert wait([fetched], timeout=0.2).not_done
        assert "read" not in store.calls
    fetched.result()
    assert Path(entry.path).read_bytes() == CONTENT


def test_a_small_read_does_not_wait(entry):
    with ThreadPoolExecutor() as pool, open(entry.path) as other_rank:
        fcntl.flock(other_rank, fcntl.LOCK_EX)
        pool.submit(entry.fetch, TAIL).result(timeout=60)
    assert Path(entry.path).read_bytes() == CONTENT
