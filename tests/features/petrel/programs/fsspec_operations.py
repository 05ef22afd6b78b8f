"""The operations of fsspec's file system for s3://."""

import os
import zipfile

import fsspec
import pytest

ROOT = os.environ["ROOT"]
fs = fsspec.filesystem("s3")
fs.pipe({f"{ROOT}/d/a": b"0123456789", f"{ROOT}/d/sub/b": b"b", f"{ROOT}/d1/c": b"c"})


def read_and_list():
    assert fs.cat_file(f"{ROOT}/d/a", -4, -1) == b"678" and fs.du(f"{ROOT}/d") == 11
    assert [(e["type"], e["size"]) for e in fs.ls(f"{ROOT}/d", detail=True)] == [("file", 10), ("directory", 0)]
    assert fs.ls(f"{ROOT}/d/a") == [f"{ROOT}/d/a"] and ROOT in fs.ls("")
    assert fs.glob(f"{ROOT}/none/*") == [] and not fs.exists(f"{ROOT}/none")


def walk():
    top, sub = (f"{ROOT}/d", ["sub"], ["a"]), (f"{ROOT}/d/sub", [], ["b"])
    assert list(fs.walk(f"{ROOT}/d/")) == [top, sub] and list(fs.walk(f"{ROOT}/d", topdown=False)) == [sub, top]
    assert list(fs.walk(f"{ROOT}/d", maxdepth=1)) == [top] and list(fs.walk(f"{ROOT}/d/a")) == [
        (f"{ROOT}/d/a", [], [""])
    ]
    assert next(fs.walk(f"{ROOT}/d", detail=True))[2]["a"]["size"] == 10
    assert ROOT.removeprefix("s3://") in next(fs.walk(""))[1]
    assert [folders.clear() for _, folders, _ in fs.walk(ROOT)] == [None]
    assert list(fs.walk(f"{ROOT}/none")) == []
    with pytest.raises(FileNotFoundError):
        list(fs.walk(f"{ROOT}/none", on_error="raise"))


def errors():
    with pytest.raises(FileExistsError):
        fs.pipe_file(f"{ROOT}/d/a", b"", mode="create")
    with pytest.raises(FileNotFoundError):
        fs.rm(f"{ROOT}/none")
    with pytest.raises(IsADirectoryError):
        fs.rm(f"{ROOT}/d")


def copy_move_and_delete():
    local = os.getcwd()
    fs.get(f"{ROOT}/d", f"{local}/d", recursive=True)
    fs.put(f"{local}/d", f"{ROOT}/put", recursive=True)
    fs.copy(f"{ROOT}/put", f"{ROOT}/copy", recursive=True)
    fs.mv(f"{ROOT}/copy", f"{ROOT}/moved", recursive=True)
    fs.rm(f"{ROOT}/d", recursive=True)
    fs.rm(f"{ROOT}/put/**/b")


def transactions():
    with fs.transaction:
        fs.pipe(f"{ROOT}/committed", b"new")
        assert not fs.exists(f"{ROOT}/committed")
    with pytest.raises(KeyError), fs.transaction:
        fs.pipe(f"{ROOT}/committed", b"torn")
        raise KeyError


def chained_url():
    with zipfile.ZipFile(f"{ROOT}/a.zip", "w") as archive:
        archive.writestr("inner", "zipped")
    with fsspec.open(f"zip://inner::{ROOT}/a.zip") as file:
        assert file.read() == b"zipped"
