"""The lists of files that ffmpeg's `concat` format reads."""

import contextlib
import os
import re
import shlex
from collections.abc import Callable

from autopatch.storage.location import locate_bucket

_ENTRY = re.compile(r"^[ \t]*file[ \t]+(.*\S)", re.MULTILINE)
_LARGEST = 2**24


def names_a_location(path: str) -> bool:
    """Of a local file, which need not be such a list."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST:
            return any(locate_bucket(_path_in(path, entry)) for entry in _ENTRY.findall(_read(path)))
    return False


def rewritten(path: str, local: Callable[[str], str]) -> bytes:
    """The list, with the absolute path of what `local` makes of each file."""

    def entry(match: re.Match[str]) -> str:
        return "file '{}'".format(os.path.abspath(local(_path_in(path, match[1]))).replace("'", r"'\''"))

    return os.fsencode(_ENTRY.sub(entry, _read(path)))


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def _path_in(playlist: str, entry: str) -> str:
    with contextlib.suppress(ValueError, IndexError):  # ffmpeg closes an open quote by itself
        entry = shlex.split(entry)[0]
    return os.path.join(os.path.dirname(playlist), entry.removeprefix("file:"))
