import contextlib
import os
from functools import partial
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.stdlib import before_python_3_14
from autopatch.storage import fs
from autopatch.storage.fs import searches
from autopatch.storage.location import anchored, locate, locate_url, remote_cwd, through_mapping


@patch("posixpath:exists", "posixpath:lexists", aliases=["genericpath:exists", "genericpath:lexists"])
def exists(original: Function, /, path: Any) -> Any:
    """Say whether a location exists, and raise if the bucket cannot be asked.

    Why: unpatched, an outage or a wrong key reads as "no checkpoint", and the run starts afresh.
    """
    follow = original.__name__ == "exists"
    if not (location := locate(path, follow=follow)):
        return original(path)
    return fs.lookup.check(fs.lookup.exists if follow else partial(fs.lookup.stat, follow=False), location)


@patch("posixpath:isfile", aliases=["genericpath:isfile"])
def isfile(original: Function, /, path: Any) -> Any:
    """Say whether a location is a file, and raise if the bucket cannot be asked.

    Why: as for `exists`.
    """
    location = locate(path)
    return fs.lookup.check(fs.lookup.is_file, location) if location else original(path)


@patch("posixpath:isdir", aliases=["genericpath:isdir"])
def isdir(original: Function, /, s: Any) -> Any:
    """Say whether a location is a folder, and raise if the bucket cannot be asked.

    Why: as for `exists`. transformers takes whatever is no folder for a name on the Hub.
    """
    location = locate(s)
    return fs.lookup.check(fs.lookup.is_folder, location) if location else original(s)


@patch("posixpath:islink", "posixpath:ismount", aliases=["genericpath:islink"])
def islink(original: Function, /, path: Any) -> Any:
    """Say whether a location is a link, and without a request that it is no mount point.

    Why: as for `exists`.
    """
    if not (location := locate(path, follow=False)):
        return original(path)
    return original.__name__ == "islink" and fs.lookup.check(fs.lookup.is_link, location)


@patch("posixpath:realpath", aliases=["pathlib:_NormalAccessor.realpath"])
def realpath(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Resolve the links in a location, at one request for a file that is none.

    Why: unpatched, it asks about every component.
    """
    if not (location := locate(filename)):
        return original(filename, *args, **kwargs)
    if kwargs.get("strict") is True:
        fs.lookup.stat(location)
    if location.is_web:  # it has no links, and its URL would lose the query in another process
        return os.path.abspath(filename)
    with contextlib.suppress(OSError), fs.lookup.only_looking():  # as on a disk; whoever uses the path will be told
        location = fs.lookup.resolve(location)
    # Scripts compare these to find the checkpoint that they must not delete, so a file has one spelling.
    real = os.fsdecode(os.path.abspath(filename))
    if locate_url(real):
        real = anchored(location.url)
    elif location.links_followed:
        real = through_mapping(location) or anchored(location.url)
    return os.fsencode(real) if isinstance(location.path, bytes) else real


@patch("posixpath:abspath")
def abspath(original: Function, /, path: Any) -> Any:
    """Give a location the same absolute path in every working directory.

    Why: scripts compare such paths.
    """
    if (type(path) is str and ":" not in path) or not (location := locate_url(path)):
        return original(path)
    if os.path.isabs(path) and not location.is_web:
        return original(path)
    absolute = anchored(os.fsdecode(path))
    return os.fsencode(absolute) if isinstance(location.path, bytes) else absolute


@patch("pathlib:Path.absolute")
def path_absolute(original: Function, self: Any, /) -> Any:
    """Do the same for pathlib.

    Why: it does not use `abspath`.
    """
    if self.is_absolute() or not (location := locate_url(self)):
        return original(self)
    return type(self)(anchored(str(self))) if location.is_web else type(self)(anchored(""), self)


@patch("posixpath:relpath")
def relpath(original: Function, /, path: Any, start: Any = None) -> Any:
    """Give a local file's absolute path, when the working directory is in a bucket.

    Why: no number of `..` leads out of a bucket.
    """
    relative = original(path, start)
    is_from_bucket = remote_cwd and locate_url(os.path.abspath(start or os.curdir))
    return os.path.abspath(path) if is_from_bucket and not locate_url(os.path.abspath(path)) else relative


@patch(
    "pathlib:Path.is_dir",
    "pathlib:Path.is_file",
    aliases=["pathlib._os:_PathInfoBase._stat", "pathlib._os:DirEntryInfo._stat"],
    unless=before_python_3_14,
)
def path_info(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Raise from `Path.info`, and with `follow_symlinks=False`, if the bucket cannot be asked.

    Why: as for `exists`. From Python 3.14 these take any error for absence.
    """
    if not locate(self if isinstance(self, os.PathLike) else self._path):
        return original(self, *args, **kwargs)
    return searches.ask(lambda: original(self, *args, **kwargs))
