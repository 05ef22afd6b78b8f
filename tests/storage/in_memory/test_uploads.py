"""Uploads and copies follow the server's capabilities, and leave no part behind."""

import errno
import random

import pytest

from autopatch.storage.fs import copying
from autopatch.storage.fs.files import open_file
from autopatch.storage.writes import recovery
from autopatch.storage.writes.upload import PART, Upload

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
        assert store.uploads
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
