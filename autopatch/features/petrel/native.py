"""Reading for libraries that have their own way to say that a file is missing: an error of their own, or None."""

import contextlib
import errno
import re
from collections.abc import Iterator
from typing import IO, Any

from autopatch.base.originals import os
from autopatch.storage import fs
from autopatch.storage.errors import error, ignoring, means_absent
from autopatch.storage.fs.staging import readable
from autopatch.storage.location import Location, locate, locate_url

_PROTOCOL = re.compile(r"[A-Za-z][\w+.-]*:")


def locate_unless_url(name: Any) -> Location | None:
    """For a parameter that also takes `pipe:1` or `https://...`, which are no relative paths.

    A web address is left to the library, unless it is spelt as the library would not know it, such as by `Path`.
    """
    if not (isinstance(name, str) and _PROTOCOL.match(name)):
        return locate(name)
    return None if name.lower().startswith(("http://", "https://")) else locate_url(name)


def unless_missing() -> ignoring:
    """Ends its block quietly if a location is no file. An outage or a refusal still raises."""
    return ignoring(lambda cause: means_absent(cause) or isinstance(cause, IsADirectoryError))


def missing_path(location: Location) -> str:
    """A local path at which the library will find nothing, and which names the location in its message."""
    path = "/" + location.url
    if os.path.lexists(path):  # left by a run without autopatch
        raise error(errno.ENOENT, location)
    return path


def stream_or_missing(location: Location) -> IO[bytes] | str:
    """A file object that fetches only what is read, or else `missing_path`."""
    with unless_missing():
        return fs.files.open_file(location, "rb")
    return missing_path(location)


@contextlib.contextmanager
def copy_or_missing(path: Any, *, folder: bool = False) -> Iterator[Any]:
    """As `readable`, or else `missing_path`."""
    if not (location := locate(path)):
        yield path
        return
    with contextlib.ExitStack() as copy:
        local = ""
        with unless_missing():
            local = copy.enter_context(readable(path, folder=folder))
        local = local or missing_path(location)
        with naming(local, os.fsdecode(location.path)):
            yield local


@contextlib.contextmanager
def naming(local: str, remote: str) -> Iterator[None]:
    """An error that names the local copy would not tell which of a million files is damaged."""
    try:
        yield
    except Exception as cause:
        if isinstance(cause, OSError) and cause.filename == local:
            cause.filename = remote
        cause.args = tuple(each.replace(local, remote) if type(each) is str else each for each in cause.args)
        raise
