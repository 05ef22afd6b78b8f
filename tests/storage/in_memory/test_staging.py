"""`readable`, `writable` and `editable`, with sqlite3 for the native library."""

import contextlib
import errno
import sqlite3
from pathlib import Path

import pytest

from autopatch.storage.fs.staging import editable, readable, writable
from autopatch.storage.writes import spool


@pytest.mark.parametrize("folder", [False, True])
@pytest.mark.parametrize("stage", [readable, writable, editable])
@pytest.mark.parametrize("path", ["local", Path("local"), 3, None])
def test_what_is_not_remote_comes_back_as_it_is(store, stage, path, folder):
    with stage(path, folder=folder) as local:
        assert local is path
    assert store.calls == []


def test_a_readable_file_keeps_its_suffix(put):
    put("a.png", b"image")
    with readable("s3://bkt/a.png") as local:
        assert (Path(local).suffix, Path(local).read_bytes()) == (".png", b"image")


def test_a_readable_folder_has_files_at_every_depth_and_is_removed(put):
    put("d/a", b"1"), put("d/sub/b", b"2"), put("d2/c")
    with readable("s3://bkt/d", folder=True) as local:
        assert [Path(local, name).read_bytes() for name in ("a", "sub/b")] == [b"1", b"2"]
        assert len(list(Path(local).rglob("*"))) == 3
    assert not Path(local).exists()


@pytest.mark.parametrize("folder", [False, True])
def test_what_is_missing_is_not_readable(folder):
    with pytest.raises(FileNotFoundError), readable("s3://bkt/d", folder=folder):
        pass


def test_a_writable_file_appears_after_the_files_beside_it(store):
    with writable("s3://bkt/d/a.onnx") as local:
        Path(local).write_bytes(b"model")
        Path(local + ".data").write_bytes(b"weights")
    assert list(store.contents().items()) == [("d/a.onnx.data", b"weights"), ("d/a.onnx", b"model")]


@pytest.mark.parametrize("stage", [writable, editable])
def test_a_block_that_raises_changes_nothing(store, put, stage):
    put("a", b"whole")
    with pytest.raises(KeyError), stage("s3://bkt/a") as local:
        Path(local).write_bytes(b"half")
        raise KeyError
    assert store.contents() == {"a": b"whole"}


def test_a_database_is_made_edited_and_read(store):
    def execute(stage, statement):
        with stage("s3://bkt/a.db") as local, contextlib.closing(sqlite3.connect(local)) as database, database:
            return database.execute(statement).fetchall()

    execute(editable, "create table runs (loss)")
    execute(editable, "insert into runs values (0.5)")
    assert execute(readable, "select * from runs") == [(0.5,)]
    assert list(store.objects) == ["a.db"]


def test_only_the_changes_to_a_folder_are_sent(store, put):
    same = put("d/same")
    put("d/changed"), put("d/sub/deleted"), put("d/sub/kept")
    with editable("s3://bkt/d", folder=True) as local:
        Path(local, "changed").write_bytes(b"y")
        Path(local, "new").write_bytes(b"z")
        Path(local, "sub/deleted").unlink()
    assert store.contents() == {"d/same": b"x", "d/changed": b"y", "d/new": b"z", "d/sub/kept": b"x"}
    assert store.objects["d/same"][1].etag == same


@pytest.mark.parametrize("existed", [True, False])
def test_an_edit_that_meets_another_writer_raises_and_is_kept(store, put, existed):
    if existed:
        put("a")
    with pytest.raises(OSError, match="the data is kept in") as raised, editable("s3://bkt/a") as local:
        Path(local).write_bytes(b"mine")
        put("a", b"theirs")
    assert (raised.value.errno, store.contents()) == (errno.ESTALE, {"a": b"theirs"})
    assert [Path(folder, "data").read_bytes() for folder in spool.folders()] == [b"mine"]


def test_an_edit_deletes_nothing_that_another_writer_has_changed(store, put):
    put("d/a")
    with pytest.raises(OSError) as raised, editable("s3://bkt/d", folder=True) as local:
        Path(local, "a").unlink()
        put("d/a", b"theirs")
    assert (raised.value.errno, store.contents()) == (errno.ESTALE, {"d/a": b"theirs"})


def test_an_edit_may_replace_a_file_beside_it(store, put):
    put("a"), put("a.index")
    with editable("s3://bkt/a") as local:
        Path(local).write_bytes(b"data")
        Path(local + ".index").write_bytes(b"index")
    assert store.contents() == {"a": b"data", "a.index": b"index"}
