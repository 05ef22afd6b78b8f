"""Files that were meant for a store, and are on the local disk: `mkdir -p s3://b/k` makes a folder named `s3:`."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from autopatch.base import originals
from autopatch.storage.location import mounts

_KNOWN = (
    "abfss?|adl|az|azure|bos|cosn?|dbfs|file|gcs|gs|hdfs|hf|https?|ks3|minio|obs|oci|oss|r2|s3[an]|s?ftp|tos|wasbs?"
)
_SCHEME = r"[a-z][a-z0-9+-]+"
# `Path` and `abspath` leave one slash and `makedirs` none, as in the name of a folder. Then it takes a known scheme.
_URL = re.compile(rf"(?:^|[/:])({_SCHEME})://|^({_SCHEME}):/.|(?:^|[/:])({_KNOWN}):(?:/|$)", re.IGNORECASE)
_FOLDER = re.compile(rf"(?:[\w.-]+:)?(?:s3|petrel|{_KNOWN}):", re.IGNORECASE)
_MOST_ENTRIES = 10_000  # a mapped folder may hide a whole dataset
_TICK_NS = 10**7  # file times lag behind the clock

_since_ns = 0
_places: set[str] = set()  # working directories, of this process and of its children
_told: set[str] = set()  # schemes that the user has been warned of


class Stray(NamedTuple):
    folder: str
    files: list[str]


def foreign_scheme(path: Any) -> str | None:
    """Of a path that is no location of ours, yet is a URL."""
    try:
        text = path if type(path) is str else os.fsdecode(path)
    except Exception:  # the original function judges what is no path
        return None
    match = _URL.search(text) if ":" in text and "\0" not in text else None
    return match[match.lastindex or 0].lower() if match else None


def told_of(scheme: str) -> None:
    _told.add(scheme)


def start_watching() -> None:
    global _since_ns
    _since_ns = time.time_ns() - _TICK_NS
    _places.clear()
    watch(os.curdir)


def watch(place: Any) -> None:
    with contextlib.suppress(OSError, TypeError, ValueError):  # it has been deleted, or is no path
        _places.add(os.path.abspath(os.fsdecode(place)))


def find(*, everywhere: bool) -> Iterator[Stray]:
    """What has appeared since `start_watching`, in the working directory or in every one that was watched."""
    places = sorted(_places) if everywhere else []
    with contextlib.suppress(OSError):
        places.append(os.getcwd())
    urls = [entry.path for place in places for entry in _entries(place) if _is_url(entry.name)]
    mapped = [mount.folders[-1] for mount in mounts]
    mapped += [os.path.normpath(f"{place}/{mount.relative}") for mount in mounts if mount.relative for place in places]
    for folder in dict.fromkeys(urls + mapped):
        new = [entry for entry in islice(_walk(folder), _MOST_ENTRIES) if _is_new(entry)]
        files = sorted(entry.path for entry in new if not entry.is_dir())
        if files or (new and folder in urls):
            yield Stray(folder, files)


def _is_url(name: str) -> bool:
    return name.endswith(":") and bool(_FOLDER.fullmatch(name)) and name[:-1].lower() not in _told


def _is_new(entry: os.DirEntry[str]) -> bool:
    with contextlib.suppress(OSError):
        return entry.stat(follow_symlinks=False).st_ctime_ns >= _since_ns
    return False


def _walk(folder: str) -> Iterator[os.DirEntry[str]]:
    with contextlib.suppress(OSError), originals.scandir(folder) as entries:
        for entry in entries:
            yield entry
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), originals.scandir(folder) as entries:
        return list(entries)
    return []
