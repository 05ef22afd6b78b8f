"""Uploads and copies follow the server's capabilities, and leave no part behind."""

import bisect
import errno
import itertools
import random

import pytest

from autopatch.storage.errors import NOT_UNDERSTOOD, error
from autopatch.storage.fs import copying, local_copies
from autopatch.storage.fs.files import open_file
from autopatch.storage.writes import appending, recovery, trials, upload
from autopatch.storage.writes.upload import PART, Upload
from tests.rigs.runner import wait_until

LARGE = random.Random(0).randbytes(PART + 10)


@pytest.mark.parametrize(("size", "parts"), [(0, 0), (PART, 0), (PART + 1, 2)])
def test_only_what_exceeds_one_part_goes_in_parts(store, at, size, parts):
    with Upload(at("a")) as upload:
        upload.write(LARGE[:size])
        assert store.contents() == {}
        upload.commit()
    assert (store.calls.count("put_part"), store.uploads, store.contents()) == (parts, {}, {"a": LARGE[:size]})


def test_an_upload_that_is_not_committed_is_aborted(store, at):
    with Upload(at("a")) as upload:
        upload.write(LARGE)
        wait_until(lambda: store.uploads)
    assert (store.uploads, store.contents()) == ({}, {})


def test_recovery_aborts_what_the_writer_could_not(store, at, fail):
    with Upload(at("a")) as upload:
        upload.write(LARGE)
        fail("abort_upload")
    assert store.uploads
    assert [each.detail for each in recovery.recover(dry_run=False)] == ["aborted an unfinished upload"]
    assert (store.uploads, list(recovery.recover(dry_run=False))) == ({}, [])


def test_more_parts_than_the_server_takes_are_refused(store, at):
    store.capabilities.most_parts = 1
    with pytest.raises(OSError) as raised, Upload(at("a")) as upload:
        upload.write(LARGE)
        upload.commit()
    assert (raised.value.errno, store.uploads, store.contents()) == (errno.EFBIG, {}, {})


@pytest.mark.parametrize("obeys", [True, False])
def test_whether_parts_obey_a_condition_is_found_out_once(store, at, put, obeys):
    store.obeys_conditions_in_parts = obeys
    put("log", LARGE)
    for line in (b"1", b"2"):
        store.calls.clear()
        with open_file(at("log"), "ab") as file:
            file.write(line)
    assert store.capabilities.conditional_multipart is obeys
    assert (store.calls.count("start_upload"), store.calls.count("copy_part")) == ((1, 1) if obeys else (0, 0))
    assert store.contents() == {"log": LARGE + b"12"}


@pytest.mark.parametrize(("largest_copy", "operation"), [(4, "copy"), (3, "copy_part")])
def test_the_server_copies_in_parts_beyond_its_limit(store, at, put, largest_copy, operation):
    store.capabilities.largest_copy = largest_copy
    put("a", b"data", **{"meta:owner": "me"})
    copying.copy_file(at("a").url, at("b"), mtime_ns=5)
    assert [call for call in store.calls if call in ("copy", "copy_part", "get")] == [operation]
    copy = store.head(at("b"))
    assert (store.contents()["b"], copy.mtime_ns, copy.attributes["meta:owner"]) == (b"data", 5, "me")


@pytest.fixture
def small_parts(monkeypatch):
    """Parts of 4 bytes that double after every 3, in place of 8 MiB and 1,000."""
    for module in (upload, appending):
        monkeypatch.setattr(module, "PART", 4)
    for name, value in {"_PARTS_OF_ONE_SIZE": 3, "_COPY_PART": 16}.items():
        monkeypatch.setattr(upload, name, value)
    monkeypatch.setattr(trials, "SMALLEST_PART", 2)


@pytest.mark.parametrize("total", [0, PART, 8 * 2**30, 78 * 2**30, 2**40, 5 * 2**40])
def test_equal_parts_are_few_enough_and_no_larger_than_doubling_ones(total):
    size = upload.equal_part_size(total)
    doubling = list(itertools.accumulate(map(upload.part_size, range(1, 10_001))))
    assert total <= 2000 * size and size == upload.part_size(bisect.bisect_left(doubling, total) + 1) <= 5 * 2**30


@pytest.mark.parametrize(("needs_equal", "parts"), [(False, 8), (True, 15)])
def test_parts_double_only_on_a_server_that_takes_that(store, at, small_parts, needs_equal, parts):
    store.needs_equal_parts = needs_equal
    for _ in range(2):
        store.calls.clear()
        local_copies.save(at("a"), lambda file: file.write(LARGE[:60]))
    assert (store.calls.count("put_part"), store.uploads, store.contents()) == (parts, {}, {"a": LARGE[:60]})


def test_a_save_that_runs_out_of_equal_parts_begins_again_with_larger_ones(store, at, small_parts, monkeypatch):
    store.needs_equal_parts, store.capabilities.most_parts = True, 10
    monkeypatch.setattr(local_copies, "_VERY_LARGE", 50)
    local_copies.save(at("a"), lambda file: file.write(LARGE[:100]))
    assert (store.uploads, store.contents()) == ({}, {"a": LARGE[:100]})


def test_a_file_of_a_known_size_needs_no_trial(store, at, small_parts):
    store.needs_equal_parts = True
    with open_file(at("a"), "wb") as file:
        file.write(LARGE[:100])
    assert (store.calls.count("start_upload"), store.contents()) == (1, {"a": LARGE[:100]})


@pytest.mark.parametrize("needs_equal", [False, True])
@pytest.mark.parametrize(("old", "new"), list(itertools.product([4, 5, 16, 17, 50], [1, 4, 5, 30])))
def test_an_append_suits_the_servers_parts(store, at, put, small_parts, needs_equal, old, new):
    store.needs_equal_parts = needs_equal
    put("log", LARGE[:old])
    with open_file(at("log"), "ab") as file:
        file.write(LARGE[old : old + new])
    assert (store.uploads, store.contents()) == ({}, {"log": LARGE[: old + new]})


@pytest.mark.parametrize("copies_any_size", [True, False])
def test_a_large_copy_on_a_server_that_copies_no_parts(store, at, put, copies_any_size):
    def refuse():
        store.capabilities.copies_parts = False
        raise error(errno.EIO, at("b"), kind=NOT_UNDERSTOOD)

    store.capabilities.largest_copy = 3
    store.before |= {"copy_part": refuse} | ({} if copies_any_size else {"copy": refuse})
    put("a", b"data", **{"meta:owner": "me"})
    copying.copy_file(at("a").url, at("b"))
    assert (store.contents()["b"], store.uploads, "read" in store.calls) == (b"data", {}, not copies_any_size)
    assert store.head(at("b")).attributes["meta:owner"] == "me"
