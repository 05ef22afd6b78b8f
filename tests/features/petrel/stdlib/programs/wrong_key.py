"""Questions that must raise, and not answer "absent", when the server rejects the key."""

import errno
import glob
import os
import shutil
import sys
from pathlib import Path

from failing import fails

root = os.environ["ROOT"]
folder = f"{root}/run"


def check_os():
    for question in (os.path.exists, os.path.lexists, os.path.isfile, os.path.isdir, os.listdir):
        fails(errno.EACCES, question, folder)


def check_pathlib():
    for method in (Path.exists, Path.is_file, Path.is_dir):
        fails(errno.EACCES, method, Path(folder))
        if sys.version_info >= (3, 13):
            fails(errno.EACCES, method, Path(folder), follow_symlinks=False)
        if sys.version_info >= (3, 14):
            fails(errno.EACCES, getattr(Path(folder).info, method.__name__))


def check_access():
    fails(errno.EACCES, os.access, folder, os.R_OK)


def check_walk():
    fails(errno.EACCES, lambda: list(os.walk(folder)))


def check_patterns():
    for pattern in ("*", "**/*.pt", "last.pt", "*/last.pt"):
        fails(errno.EACCES, glob.glob, f"{folder}/{pattern}", recursive=True)
        fails(errno.EACCES, glob.glob, pattern, root_dir=folder, recursive=True)
        fails(errno.EACCES, lambda: list(Path(folder).glob(pattern)))
        fails(errno.EACCES, lambda: list(Path(folder).rglob(pattern)))
    if hasattr(Path, "walk"):
        fails(errno.EACCES, lambda: list(Path(folder).walk()))


def check_walk_with_a_handler():
    handled = []
    assert not list(os.walk(folder, onerror=handled.append)) and handled


def delete_and_ignore_errors():
    shutil.rmtree(folder, ignore_errors=True)
