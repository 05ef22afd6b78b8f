"""Each transition of an open write, and what the bucket holds after it."""

import errno
import mmap
import os
from pathlib import Path

import pytest

from autopatch.storage.fs import tree
from autopatch.storage.fs.files import draft_under, open_file
from autopatch.storage.writes import draft as draft_module
from autopatch.storage.writes import has_drafts, recovery, spool
from autopatch.storage.writes.draft import State


def test_a_close_sends_the_file_and_removes_its_spool(store, at):
    file = open_file(at("a"), "wb")
    draft = draft_under(file)
    file.write(b"new")
    assert (draft.state, store.contents(), has_drafts()) == (State.OPEN, {}, True)
    file.close()
    assert (draft.state, store.contents(), list(spool.folders())) == (State.FINISHED, {"a": b"new"}, [])


def test_it_stays_open_until_its_last_descriptor_is_closed(store, at):
    first, second = open_file(at("a"), "wb"), open_file(at("a"), "r+b")
    draft = draft_under(first)
    first.close()
    assert draft.state is State.OPEN
    second.write(b"late")
    second.close()
    assert (draft.state, store.contents()) == (State.FINISHED, {"a": b"late"})


def test_a_copy_of_the_descriptor_can_write_after_the_close(store, at):
    with open_file(at("a"), "wb") as file:
        draft, copy = draft_under(file), os.dup(file.fileno())
    assert draft.state is State.CLOSED
    os.write(copy, b"late")
    os.close(copy)
    draft.catch_up()
    assert (draft.state, store.contents()) == (State.FINISHED, {"a": b"late"})


def test_a_mapping_can_write_after_the_close_and_the_file_can_be_opened_again(store, at, put):
    put("a", b"0000")
    with open_file(at("a"), "r+b") as file:
        draft, mapping = draft_under(file), mmap.mmap(file.fileno(), 4)
    assert draft.state is State.MAPPED
    mapping[:2] = b"11"
    with open_file(at("a"), "r+b") as again:
        assert (draft.state, again.read()) == (State.OPEN, b"1100")
    mapping[2:] = b"22"
    mapping.close()
    draft.catch_up()
    assert (draft.state, store.contents()) == (State.FINISHED, {"a": b"1122"})


def test_a_deleted_file_is_never_sent(store, at):
    with open_file(at("a"), "wb") as file:
        draft = draft_under(file)
        tree.remove_file(at("a"))
        assert draft.state is State.FINISHED
        file.write(b"late")
    assert (draft.state, store.contents()) == (State.FINISHED, {})


def test_a_failed_upload_keeps_the_data_for_recovery(store, at, fail):
    file = open_file(at("a"), "wb")
    draft = draft_under(file)
    file.write(b"dear")
    fail("put")
    with pytest.raises(ConnectionRefusedError, match="the data is kept in"):
        file.close()
    draft.abandon()
    assert (draft.state, Path(draft.spool.data).read_bytes(), store.contents()) == (State.FAILED, b"dear", {})
    assert [each.done for each in recovery.recover(dry_run=False)] == [True]
    assert (store.contents(), list(spool.folders())) == ({"a": b"dear"}, [])


def test_recovery_overwrites_nothing_newer(store, at, put, fail):
    with pytest.raises(ConnectionRefusedError), open_file(at("a"), "wb") as file:
        file.write(b"old")
        fail("put")
    put("a", b"newer")
    (outcome,) = recovery.recover(dry_run=False)
    assert not outcome.done and "newer object" in outcome.detail
    assert (store.contents(), len(list(spool.folders()))) == ({"a": b"newer"}, 1)


@pytest.mark.parametrize(
    ("mode", "data", "is_sent"), [("w", "line", True), ("ab", b"line", True), ("wb", b"line", False)]
)
def test_only_a_log_is_sent_while_it_grows(store, at, monkeypatch, mode, data, is_sent):
    monkeypatch.setattr(draft_module, "_LOG_SECONDS", 0)
    with open_file(at("a"), mode) as file:
        binary = getattr(file, "buffer", file)
        os.write(binary.fileno(), b"line")
        draft_under(binary).upload_if_due()
        assert store.contents() == ({"a": b"line"} if is_sent else {})
        file.write(data)
    assert store.contents() == {"a": b"lineline"}


def test_an_edit_never_overwrites_another_writer(store, at, put):
    put("a", b"first")
    with pytest.raises(OSError) as raised, open_file(at("a"), "r+b") as file:
        file.write(b"mine")
        put("a", b"theirs")
    assert (raised.value.errno, store.contents()) == (errno.ESTALE, {"a": b"theirs"})


def test_an_append_that_loses_a_race_comes_after_the_winner_and_keeps_the_attributes(store, at, put):
    put("log", b"1")
    with open_file(at("log"), "ab") as file:
        file.write(b"3")
        store.before["put"] = lambda: put("log", b"12", **{"content-type": "text/plain"})
    assert store.contents() == {"log": b"123"}
    assert store.head(at("log")).attributes["content-type"] == "text/plain"


def test_only_one_of_two_exclusive_creations_wins(store, at, put):
    store.before["put"] = lambda: put("lock", b"theirs")
    with pytest.raises(FileExistsError):
        open_file(at("lock"), "xb")
    assert (store.contents(), list(spool.folders())) == ({"lock": b"theirs"}, [])
