"""What Python 3.14 added."""

import multiprocessing
import os
import shutil
import tarfile
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from compression import zstd

_PAIRS = [
    *(("file", target) for target in ("new", "file", "full/../file", "full/a", "full", "empty", "full/a/below")),
    *(("full", target) for target in ("new", "full", "file", "empty", "full/sub/in")),
    ("absent", "new"),
]


def _on_each_pair(at, see, method):
    for number, (source, target) in enumerate(_PAIRS):
        at.fill(*(f"{number}/{name}" for name in ("file", "full/a", "full/sub/b", "full/none/", "empty/")))
        see(method, Path(at(f"{number}/{source}")), at(f"{number}/{target}"))


def copying(at, see):
    _on_each_pair(at, see, Path.copy)


def moving(at, see):
    _on_each_pair(at, see, Path.move)


def into_folders(at, see):
    at.fill("file", "full/a", "copies/", "moved/")
    for name in ("file", "full"):
        see(Path(at(name)).copy_into, at("copies"))
        see(Path(at(name)).move_into, Path(at("moved")))


def to_the_disk_and_back(at, see):
    at.fill("tree/a", "tree/sub/b", "tree/empty/")
    Path(at("tree/large")).write_bytes(bytes(range(256)) * 12_000)
    os.utime(at("tree/a"), (1, 1000))
    with tempfile.TemporaryDirectory() as local:
        copy = Path(at("tree")).copy_into(local, preserve_metadata=True)
        see(copy.copy, at("kept"), preserve_metadata=True)
        see(copy.copy, at("fresh"))
        see(Path(at("tree")).move(Path(local, "moved")).move, at("back"))
        see(sorted, os.listdir(local))
    see(Path(at("kept")).copy, at("again"), preserve_metadata=True)
    for name in ("kept", "fresh", "back", "again"):
        see(lambda path: os.path.getmtime(path) == 1000, at(f"{name}/a"))


def info(at, see):
    at.fill("file", "full/a", "empty/")
    for path in [*(Path(at(name)) for name in ("file", "full", "absent", "file/below")), *sorted(Path(at()).iterdir())]:
        for question in (path.info.exists, path.info.is_dir, path.info.is_file, path.is_dir, path.is_file):
            see(question)
            see(question, follow_symlinks=False)
        see(path.info.is_symlink)


def zstandard(at, see):
    for mode in ("wt", "at"):
        with zstd.open(at("file"), mode) as file:
            file.write(f"{mode}\n")
    with zstd.ZstdFile(Path(at("file"))) as file:
        see(file.read)
    see(zstd.open, at("file"), "x")
    at.fill("tree/a")
    with zipfile.ZipFile(at("zip"), "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.write(at("tree/a"), "a")
    shutil.unpack_archive(at("zip"), at("from-zip"), "zip")
    name = see(shutil.make_archive, at("tree"), "zstdtar", at("tree"))
    with tarfile.open(name) as archive:
        archive.extractall(at("from-tar"))
    os.remove(name)
    os.remove(at("zip"))


def reading_into_a_buffer(at, see):
    at.fill("file")
    buffer, descriptor = bytearray(8), os.open(at("file"), os.O_RDONLY)
    see(os.readinto, descriptor, buffer)
    see(bytes, buffer)
    os.close(descriptor)


def workers_come_from_a_fork_server(at, see):
    see(multiprocessing.get_start_method)
    with ProcessPoolExecutor(1) as pool:
        see(pool.submit(Path(at("one")).write_text, "one").result)
    with multiprocessing.Pool(1) as pool:
        see(pool.apply, shutil.copy, (at("one"), at("two")))
