"""What runs do with files. Prints each habit's result, or the error that stopped it."""

import glob
import json
import logging.handlers
import os
import shutil
import tempfile
from pathlib import Path

ROOT = os.environ["ROOT"]
LARGE = bytes(range(256)) * 34_000  # more than one part


def refused(call, *args):
    try:
        call(*args)
    except (FileExistsError, FileNotFoundError) as error:
        return type(error).__name__


def reraise(record):
    raise


def folders():
    was_there = os.path.exists(ROOT + "/a/b")
    os.makedirs(ROOT + "/a/b")
    os.makedirs(ROOT + "/a/b", exist_ok=True)
    Path(ROOT, "a/c/d").mkdir(parents=True, exist_ok=True)
    return was_there, os.path.isdir(ROOT + "/a/c/d"), os.path.isfile(ROOT + "/a/b"), refused(os.mkdir, ROOT + "/a/b")


def missing_files():
    return os.path.exists(ROOT + "/a/none"), refused(open, ROOT + "/a/none"), refused(os.stat, ROOT + "/a/none")


def appends():
    for line in ("one", "two"):
        with open(ROOT + "/a/log", "a") as log:
            print(line, file=log)
    return open(ROOT + "/a/log").read()


def edits():
    with open(ROOT + "/a/once", "x") as file:
        file.write("first")
    with open(ROOT + "/a/once", "r+") as file:
        file.write("F")
    return refused(open, ROOT + "/a/once", "x"), open(ROOT + "/a/once").read()


def atomic_saves():
    for content in (b"older", b"newer"):
        descriptor, name = tempfile.mkstemp(dir=ROOT + "/a")
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(name, ROOT + "/a/last")
    return open(ROOT + "/a/last").read(), os.path.exists(name)


def rotation():
    handler = logging.handlers.RotatingFileHandler(ROOT + "/a/train.log", maxBytes=10, backupCount=2)
    handler.handleError = reraise
    for step in range(3):
        handler.handle(logging.makeLogRecord({"msg": f"step {step}"}))
    handler.close()
    return [open(f"{ROOT}/a/train.log{suffix}").read() for suffix in ("", ".1", ".2")]


def large_files():
    Path(ROOT, "a/large").write_bytes(LARGE)
    with open(ROOT + "/a/large", "ab") as file:
        file.write(b"end")
    shutil.copy(ROOT + "/a/large", ROOT + "/a/copy")
    return Path(ROOT, "a/copy").read_bytes() == LARGE + b"end"


def listings():
    from autopatch.storage.stores import objects

    objects.pages.__kwdefaults__["page_size"] = 2  # in place of thousands of files
    for name in ("1 +.pt", "2%.pt", "3/x.pt", "4/5/é.pt", "6.pt"):
        Path(ROOT, "many", name).parent.mkdir(parents=True, exist_ok=True)
        Path(ROOT, "many", name).write_text(name)
    found = glob.glob(ROOT + "/many/**/*.pt", recursive=True)
    return sorted(os.listdir(ROOT + "/many")), sorted(open(each).read() for each in found)


def renamed_and_removed_folders():
    os.makedirs(ROOT + "/tree/old")
    if ROOT.startswith("/"):  # in a bucket these are to have no markers
        os.makedirs(ROOT + "/tree/old/deep/er")
    Path(ROOT, "tree/old/deep/er/file").write_text("x")
    os.rename(ROOT + "/tree/old", ROOT + "/tree/new")
    after_rename = os.listdir(ROOT + "/tree"), open(ROOT + "/tree/new/deep/er/file").read()
    shutil.rmtree(ROOT + "/tree/new")
    return after_rename, os.listdir(ROOT + "/tree"), os.path.exists(ROOT + "/tree/new")


def play():
    results = {}
    for habit in (
        folders,
        missing_files,
        appends,
        edits,
        atomic_saves,
        rotation,
        large_files,
        listings,
        renamed_and_removed_folders,
    ):
        try:
            results[habit.__name__] = habit()
        except OSError as error:
            results[habit.__name__] = str(error)
    print(json.dumps(results))
