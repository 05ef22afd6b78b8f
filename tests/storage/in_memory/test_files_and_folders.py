"""Reading, the cache, folders and renames."""

import errno
import os
import random
import shutil

import pytest

from autopatch.storage import pending_writes
from autopatch.storage.fs import lookup, renaming, tree
from autopatch.storage.fs.files import open_file
from autopatch.storage.stores.download import BLOCK

BLOCKS = random.Random(0).randbytes(5 * BLOCK)


def read(location):
    with open_file(location, "rb") as file:
        return file.read()


def test_a_small_file_takes_one_request(store, at, put):
    put("a", b"small")
    assert (read(at("a")), store.calls) == (b"small", ["get"])


def test_the_cache_serves_a_second_read_but_never_an_old_version(store, at, put):
    put("a", BLOCKS)
    assert read(at("a")) == BLOCKS
    store.calls.clear()
    assert (read(at("a")), store.calls) == (BLOCKS, ["head"])
    put("a", BLOCKS[::-1])
    assert read(at("a")) == BLOCKS[::-1]


def test_a_read_never_mixes_two_versions(at, put):
    put("a", BLOCKS)
    with pytest.raises(OSError) as raised, open_file(at("a"), "rb") as file:
        put("a", BLOCKS[::-1])
        file.read()
    assert raised.value.errno == errno.ESTALE


def test_a_listing_shows_open_files_and_hides_markers_and_leases(at, put):
    for key in ("d/", "d/file", "d/sub/deep", "d/.autopatch-rename-0", "d2/other"):
        put(key)
    with open_file(at("d/unsent"), "wb"):
        assert sorted(tree.entries(at("d"))) == [("file", False), ("sub", True), ("unsent", False)]


@pytest.mark.parametrize(
    ("action", "key", "number"),
    [
        (lookup.stat, "missing", errno.ENOENT),
        (lookup.stat, "d/file/below", errno.ENOTDIR),
        (tree.entries, "d/file", errno.ENOTDIR),
        (tree.make_folder, "d", errno.EEXIST),
        (tree.make_folder, "missing/child", errno.ENOENT),
        (tree.make_folders, "d/file", errno.EEXIST),
        (tree.remove_folder, "d", errno.ENOTEMPTY),
        (tree.remove_file, "d", errno.EISDIR),
        (read, "d", errno.EISDIR),
    ],
)
def test_errors_are_those_of_a_disk(store, at, put, action, key, number):
    put("d/file")
    with pytest.raises(OSError) as raised:
        action(at(key))
    assert (raised.value.errno, raised.value.filename, list(store.objects)) == (number, at(key).path, ["d/file"])


def test_an_outage_is_no_absence(at, fail):
    fail("head")
    with pytest.raises(ConnectionRefusedError):
        lookup.check(lookup.exists, at("a"))


def test_a_folder_outlives_its_last_file(store, at, put):
    put("d/file")
    tree.remove_file(at("d/file"))
    assert store.contents() == {"d/": b""}


def test_a_rename_moves_what_was_written_during_its_copy(store, at, put):
    put("a", b"old")
    store.before["copy"] = lambda: put("a", b"new")
    renaming.rename(at("a").url, at("b").url)
    assert store.contents() == {"b": b"new"}


def test_a_failed_rename_deletes_nothing(store, at, put, fail):
    put("d/a")
    fail("copy")
    with pytest.raises(ConnectionRefusedError):
        renaming.rename(at("d").url, at("e").url)
    assert store.contents() == {"d/a": b"x"}


def test_an_open_file_follows_its_folder(store, at):
    with open_file(at("d/log"), "w") as file:
        print(1, file=file, flush=True)
        renaming.rename(at("d").url, at("e").url)
        print(2, file=file)
    assert store.contents() == {"e/log": b"1\n2\n"}


def test_a_folder_moves_from_a_disk_and_back(store, at, tmp_path):
    (tmp_path / "d/empty").mkdir(parents=True)
    (tmp_path / "d/file").write_bytes(BLOCKS)
    os.utime(tmp_path / "d/file", ns=(7, 7))
    renaming.rename(tmp_path / "d", at("deep/d").url)
    assert (store.contents()["deep/d/file"], (tmp_path / "d").exists()) == (BLOCKS, False)
    renaming.rename(at("deep/d").url, tmp_path / "e")
    assert store.contents() == {"deep/": b""}
    assert (tmp_path / "e/empty").is_dir()
    assert ((tmp_path / "e/file").read_bytes(), (tmp_path / "e/file").stat().st_mtime_ns) == (BLOCKS, 7)


@pytest.mark.parametrize("look", [read, lookup.stat, lambda location: list(tree.entries(location.parent))])
def test_a_pending_write_finishes_before_its_file_is_looked_at(at, put, monkeypatch, look):
    monkeypatch.setattr(pending_writes, "before_reading", [lambda location: put("d/a")])
    assert look(at("d/a"))


@pytest.mark.parametrize(("remove", "key"), [(tree.remove_file, "d/a"), (tree.remove_tree, "d")])
def test_nothing_is_deleted_after_a_pending_write_has_failed(store, at, put, monkeypatch, remove, key):
    put("d/a")
    monkeypatch.setattr(pending_writes, "before_deleting", [lambda location: 1 / 0])
    with pytest.raises(ZeroDivisionError):
        remove(at(key))
    assert store.contents() == {"d/a": b"x"}


def test_an_entry_that_cannot_be_moved_is_named_and_the_folder_stays(at, tmp_path):
    (tmp_path / "d/sub").mkdir(parents=True)
    (tmp_path / "d/sub/last").symlink_to("gone")
    with pytest.raises(shutil.Error, match="d/sub/last"):
        renaming.rename(tmp_path / "d", at("d").url)
    assert (tmp_path / "d/sub/last").is_symlink()
