"""Files that were meant for a store, and are on the local disk: `mkdir -p s3://b/k` makes a folder named `s3:`."""

import contextlib
import errno
import re
import sys
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from autopatch.base import forks, log, settings
from autopatch.base.originals import os
from autopatch.storage import processes, web_addresses
from autopatch.storage.location import mounts, served
from autopatch.storage.schemes import ANY_SCHEME, SCHEMES, VENDOR_SCHEMES, is_served

# These patterns are compiled at first use, to keep start-up cheap.
_KNOWN = (
    "abfss?|adl|afs|alluxio|az|azure|b2|bos|ceph|cosn?|dbfs|file|gcs|gs|hdfs|hf|https?|jfs|ks3|lakefs|minio|obs|oci|"
    "oss|r2|s3[an]|s?ftp|swift|tos|viewfs|wasbs?|webhdfs"
)
_SCHEME = r"[a-z][a-z0-9+-]+"
# `Path` and `abspath` leave one slash and `makedirs` none, as in the name of a folder. Then it takes a known scheme.
_URL = rf"(?i)(?:^|[/:])({_SCHEME})://|^({_SCHEME}):/.|(?:^|[/:])({_KNOWN}):(?:/|$)"
_FOLDER = rf"(?i)(?:[\w.-]+:)?(?:{ANY_SCHEME}|{_KNOWN}):"
_MOST_ENTRIES = 10_000  # a working directory, or a mapped folder, may hold a whole dataset
_TICK_NS = 10**7  # file times lag behind the clock

_since_ns = 0
_places: set[str] = set()  # working directories, of this process and of its children
_latest: list[str] = []
_parents_places: set[str] = set()  # a forked worker leaves these to its parent
ignored: list[str] = []  # prefixes of folders whose files are uploaded
_warned_of: set[str] = set()  # schemes that the user has been warned of


class Stray(NamedTuple):
    folder: str
    files: list[str]


def foreign_scheme(path: Any) -> str | None:
    """Of a path that is no location of ours, yet is a URL."""
    try:
        text = path if type(path) is str else os.fsdecode(path)
        match = re.search(_URL, text) if ":" in text and "\0" not in text else None
    except Exception:  # the original function judges what is no path
        return None
    return match[match.lastindex or 0].lower() if match else None


def before_creating(path: Any) -> None:
    """For a path that is no location. Reading is left alone, because libraries probe URLs that way."""
    if not (scheme := foreign_scheme(path)):
        return
    if served.web and scheme in web_addresses.SCHEMES:  # a download that is named after its address
        _warned_of.add(scheme)
        return
    problem = f"autopatch does not serve {scheme}://, so what is written there lands on the local disk"
    advice = f" ({_how_to_configure(scheme)})" if scheme in VENDOR_SCHEMES else ""
    if scheme in web_addresses.SCHEMES:
        advice = " (the feature `http` reads such addresses)"
    if settings.is_strict():
        reason = f"{problem}{advice}; that is fatal because AUTOPATCH_STRICT is set"
        raise OSError(errno.EPROTONOSUPPORT, reason, os.fspath(path))
    _warned_of.add(scheme)
    log.warning(f"{problem}, in a folder named {scheme}:{advice}")


def explain_failed_open(path: Any, cause: OSError) -> None:
    """For a path that is no location. A vendor's URL is none only because no cluster is set for it."""
    if (scheme := foreign_scheme(path)) in VENDOR_SCHEMES:
        cause.strerror = f"{cause.strerror} on the local disk ({_how_to_configure(scheme)})"


def after_finding_nothing(path: Any) -> None:
    """A script that looks for its checkpoint would start afresh. Users of the store's own client expect no answer."""
    if (scheme := foreign_scheme(path)) not in VENDOR_SCHEMES or is_served(scheme):
        return
    from autopatch.storage.configuration import serving, vendors

    vendor = vendors.VENDORS[scheme]
    if not serving.is_any_installed(vendor.clients) and not _is_called_by(vendor.libraries):
        log.warning(f"{scheme}:// is looked for on the local disk, so nothing is found ({vendor.how_to_configure()})")


def _is_called_by(packages: tuple[str, ...]) -> bool:
    frame: Any = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] not in packages:
        frame = frame.f_back
    return frame is not None


def _how_to_configure(scheme: str) -> str:
    from autopatch.storage.configuration.vendors import VENDORS

    return VENDORS[scheme].how_to_configure()


def start_watching() -> None:
    global _since_ns
    _since_ns = time.time_ns() - _TICK_NS
    _places.clear()
    watch(os.curdir)


def watch(place: Any) -> None:
    with contextlib.suppress(OSError, TypeError, ValueError):  # it has been deleted, or is no path
        _latest[:] = [os.path.abspath(os.fsdecode(place))]
        _places.update(_latest)


def find_quickly() -> Iterator[Stray]:
    """The likeliest: an `s3:` that has appeared in the working directory, or in that of the latest child."""
    folders = _likeliest(_own({*_latest, *_here()}))
    return filter(None, map(_stray, folders))


def find() -> Iterator[Stray]:
    """What has appeared in the working directories, just below them, and in the folders that a mapping hides."""
    places = _own({*_places, *_here()})
    entries = [entry for place in places for entry in _entries(place)]
    if processes.has_had_children():  # a command may have begun with `cd`
        changed = [each.path for each in entries if not _is_url(each.name) and _is_folder(each) and _is_new(each)]
        entries += [entry for folder in changed for entry in _entries(folder)]
    urls = _likeliest(places) + [entry.path for entry in entries if _is_url(entry.name)]
    yield from filter(None, map(_stray, dict.fromkeys(urls)))
    mapped = [] if _parents_places else [mount.folders[-1] for mount in mounts]
    mapped += [os.path.normpath(f"{place}/{mount.relative}") for mount in mounts if mount.relative for place in places]
    yield from (stray for stray in map(_stray, dict.fromkeys(mapped)) if stray and stray.files)


def _likeliest(places: list[str]) -> list[str]:
    names = {scheme.canonical for scheme in SCHEMES.values()} - _warned_of
    return [f"{place}/{name}:" for place in places for name in sorted(names)]


def _here() -> list[str]:
    with contextlib.suppress(OSError):
        return [os.getcwd()]
    return []


def _own(places: set[str]) -> list[str]:
    return sorted(each for each in places - _parents_places if not each.startswith(tuple(ignored)))


def _stray(folder: str) -> Stray | None:
    new = [entry for entry in islice(_walk(folder), _MOST_ENTRIES) if _is_new(entry)]
    return Stray(folder, sorted(entry.path for entry in new if not _is_folder(entry))) if new else None


def _is_url(name: str) -> bool:
    return name.endswith(":") and bool(re.fullmatch(_FOLDER, name)) and name[:-1].lower() not in _warned_of


def _is_folder(entry: os.DirEntry[str]) -> bool:
    with contextlib.suppress(OSError):
        return entry.is_dir(follow_symlinks=False)
    return False


def _is_new(entry: os.DirEntry[str]) -> bool:
    with contextlib.suppress(OSError):
        return entry.stat(follow_symlinks=False).st_ctime_ns >= _since_ns
    return False


def _walk(folder: str) -> Iterator[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            yield entry
            if _is_folder(entry):
                yield from _walk(entry.path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return list(islice(entries, _MOST_ENTRIES))
    return []


forks.in_child(lambda: _parents_places.update(_places, _here()))
