"""Each check is given a folder, and the address at which it is served."""

import errno
import glob
import gzip
import mmap
import os
import shutil
import sqlite3
import tarfile
import tempfile
import urllib.request
import zipfile
from pathlib import Path

CONTENT = bytes(range(256)) * 4096
QUERY = "?Signature=s3cr3t/x"


def failure(act):
    try:
        act()
    except OSError as cause:
        assert "s3cr3t" not in str(cause), cause
        return cause.errno
    return None


def check_reading(folder, root):
    Path(folder, "a b.bin").write_bytes(CONTENT)
    for url in (f"{root}/a b.bin", f"{root}/a%20b.bin{QUERY}"):
        for path in (url, url.encode(), Path(url), Path(url).resolve(), Path(url).absolute(), os.path.relpath(url)):
            assert os.path.exists(path) and os.path.isfile(path) and not os.path.isdir(path)
            assert os.path.getsize(path) == len(CONTENT)
            with open(path, "rb") as file:
                assert file.read() == CONTENT
                assert "s3cr3t" not in repr(file) and os.path.samefile(file.name, url)
        assert int(os.path.getmtime(url)) == int(os.path.getmtime(f"{folder}/a b.bin"))
        assert os.access(url, os.R_OK) and not os.access(url, os.W_OK) and not os.path.islink(url)
        with open(url, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            assert mapped[:] == CONTENT
        assert glob.glob(url) == [url]
        os.symlink(url, link := Path("link"))
        assert link.read_bytes() == CONTENT
        link.unlink()
    assert not Path(root, "missing").exists()
    assert failure(Path(f"{root}/missing{QUERY}").read_bytes) == errno.ENOENT


def check_copying_out(folder, root):
    Path(folder, "a.bin").write_bytes(CONTENT)
    for copy in (shutil.copy, shutil.copy2):
        assert copy(f"{root}/a.bin{QUERY}", ".") == "./a.bin"
        assert Path("a.bin").read_bytes() == CONTENT
        os.remove("a.bin")
    assert failure(lambda: shutil.copyfile(f"{root}/missing{QUERY}", "b")) == errno.ENOENT
    assert os.listdir() == []


def check_archives_and_databases(folder, root):
    os.mkdir("data")
    Path("data/a").write_bytes(CONTENT)
    for kind in ("zip", "gztar"):
        shutil.make_archive(f"{folder}/a", kind, "data")
    assert zipfile.ZipFile(f"{root}/a.zip{QUERY}").read("a") == CONTENT
    with tarfile.open(f"{root}/a.tar.gz{QUERY}") as archive, gzip.open(f"{root}/a.tar.gz") as packed:
        assert archive.extractfile("./a").read() == CONTENT and CONTENT in packed.read()
    shutil.unpack_archive(f"{root}/a.zip{QUERY}", "unpacked")
    assert os.listdir("unpacked") == ["a"]
    sqlite3.connect(f"{folder}/a.db").executescript("create table t(a); insert into t values (7)")
    assert sqlite3.connect(f"{root}/a.db{QUERY}").execute("select a from t").fetchall() == [(7,)]


def check_no_listings(folder, root):
    os.mkdir(f"{folder}/sub")
    assert not os.path.exists(f"{root}/sub")
    url = f"{root}/sub"
    for act in (os.listdir, os.scandir, lambda url: list(os.walk(url)), lambda url: glob.glob(f"{url}/*")):
        assert failure(lambda act=act: act(url)) == errno.ENOTSUP
    assert failure(lambda: list(Path(url).glob("*"))) == errno.ENOTSUP
    assert failure(lambda: shutil.copytree(url, "copy")) == errno.ENOTSUP


def check_what_is_left_alone(folder, root):
    Path(folder, "a").write_bytes(b"remote")
    assert urllib.request.urlopen(f"{root}/a").read() == b"remote"
    cached = os.path.join("cache", f"{root}/a")
    assert not os.path.exists(cached)
    os.makedirs(os.path.dirname(cached))
    Path(cached).write_bytes(b"local")
    assert Path(cached).read_bytes() == b"local"


def write_in_every_way(root):
    Path("local").write_bytes(b"local")
    for url in (f"{root}/a", f"{root}/new/b{QUERY}"):
        acts = {mode: lambda url, mode=mode: open(url, mode).close() for mode in ("w", "wb", "a", "x", "r+b")}
        acts |= {act.__name__: act for act in (os.mkdir, os.makedirs, os.remove, os.rmdir, os.utime, os.mkfifo)}
        acts |= {
            "rmtree": shutil.rmtree,
            "os.open": lambda url: os.open(url, os.O_WRONLY),
            "touch": lambda url: Path(url).touch(),
            "Path.mkdir": lambda url: Path(url).mkdir(parents=True, exist_ok=True),
            "chmod": lambda url: os.chmod(url, 0o600),
            "truncate": lambda url: os.truncate(url, 0),
            "symlink": lambda url: os.symlink("a", url),
            "mkstemp": lambda url: tempfile.mkstemp(dir=root),
        }
        for act in (os.rename, shutil.move, shutil.copy, shutil.copy2, shutil.copyfile):
            acts[f"{act.__name__} in"] = lambda url, act=act: act("local", url)
        for act in (os.replace, shutil.move):
            acts[f"{act.__name__} out"] = lambda url, act=act: act(url, "moved")
        outcomes = {name: failure(lambda act=act, url=url: act(url)) for name, act in acts.items()}
        assert not (wrong := {name: each for name, each in outcomes.items() if each != errno.EROFS}), wrong
    assert os.listdir() == ["local"]


def read_in_forks(url):
    with open(url, "rb") as file:
        file.read(10)
        children = []
        for _ in range(3):
            if not (child := os.fork()):
                os._exit(file.read() != CONTENT[10:] or Path(file.name).read_bytes() != CONTENT)
            children.append(child)
        assert file.read() == CONTENT[10:]
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
