"""`copytree` between any two of a disk and a bucket does what it does on a disk."""

import os
import shutil
import threading
from pathlib import Path

ROOT = os.environ["ROOT"]


def grow(root):
    for folder in ("a/deep", "empty", "skipped"):
        os.makedirs(f"{root}/{folder}")
    for name, size in {
        "top": 1,
        "none": 0,
        "a/mid": 300_000,
        "a/deep/x.tmp": 5,
        "a/deep/y": 5000,
        "skipped/z": 1,
    }.items():
        Path(root, name).write_bytes(name[-1].encode() * size)
        os.utime(f"{root}/{name}", ns=(10**18 + size,) * 2)
    os.symlink("top", f"{root}/link")


def look(root, times):
    found = {}
    for folder, folders, files in os.walk(root):
        found |= {f"{folder}/{name}"[len(root) :]: "folder" for name in folders}
        for path in (f"{folder}/{name}" for name in files):
            found[path[len(root) :]] = Path(path).read_bytes(), times and os.stat(path).st_mtime_ns
    return found


def play(source, target):
    seen = []

    def ignore(folder, names):
        seen.append((folder[len(source) :], sorted(names), threading.current_thread().name))
        return {"skipped", *(name for name in names if name.endswith(".tmp"))}

    def attempt(*args, times=True, **options):
        try:
            result = shutil.copytree(*args, **options) == args[1]
        except shutil.Error as error:
            result = sorted((one[len(source) :], other[len(target) :]) for one, other, _ in error.args[0])
        except OSError as error:
            result = error.errno
        return result, look(str(args[1]), times)

    grow(source)
    yield attempt(source, target + "/1", ignore=ignore), sorted(seen)
    yield attempt(source, target + "/1")
    yield attempt(source + "/absent", target + "/2"), os.path.exists(target + "/2")
    yield attempt(source + "/top", target + "/2"), os.path.exists(target + "/2")
    yield attempt(Path(source), Path(target, "new", "3"), copy_function=shutil.copy, times=False)
    yield os.stat(target + "/new/3/top").st_mtime > 1.5e9

    Path(source, "a/mid").write_text("changed")
    os.utime(source + "/a/mid", (5, 5))
    os.remove(target + "/1/top"), os.symlink("none", target + "/1/top")  # it is written through
    os.remove(source + "/none")
    Path(target, "1/skipped").write_text("a file in a folder's place")
    yield attempt(source, target + "/1", dirs_exist_ok=True, times=False), os.path.islink(target + "/1/top")

    with open(source + "/open", "w") as file:
        file.write("not sent yet")
        file.flush()
        yield attempt(source, target + "/4", times=False)
    copied = []
    yield attempt(source + "/a", target + "/5", copy_function=lambda one, _: copied.append(one[len(source) :]))
    yield sorted(copied)


def compare(source, target):
    places = {"disk": os.path.abspath("local"), "bucket": ROOT}
    expected = play(os.path.abspath("source"), os.path.abspath("target"))
    for want, got in zip(expected, play(places[source] + "/source", places[target] + "/target"), strict=True):
        assert got == want, (str(got)[-600:], str(want)[-600:])
