"""The functions of `os` that take a path. pathlib on Python 3.10 and glob on 3.13 keep copies of some."""

import contextlib
import errno
import operator
import os
import sys
import time
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.errors import check_writable, error, unsupported
from autopatch.storage.fs import searches
from autopatch.storage.fs.scandir import ScandirIterator
from autopatch.storage.fs.strays import after_finding_nothing, before_creating
from autopatch.storage.location import Location, behind_local_link, locate, locate_at, locate_by_name, remote_cwd
from autopatch.storage.writes import draft_of

_ENDLESS_BLOCKS = 2**38  # a pebibyte
# From Python 3.14 this is no copy, but a function that calls `os.scandir` and has another result.
_GLOBS_SCANDIR = ["glob:_StringGlobber.scandir"] if sys.version_info < (3, 14) else []


def _named(path: Any, kwargs: dict[str, Any], *, follow: bool = True) -> Location | None:
    return locate_at(path, kwargs.get("dir_fd"), follow=follow and kwargs.get("follow_symlinks", True))


def _lacks_attributes() -> str | None:
    return None if hasattr(os, "listxattr") else "this system has no extended attributes"


def _listed(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Location | None:
    path = args[0] if args else kwargs.get("path")
    return _named(os.curdir if path is None else path, kwargs)


@patch("os:stat", "os:lstat", aliases=["pathlib:_NormalAccessor.stat", "glob:_StringGlobber.lstat"])
def stat(original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Report the kind, size and time of remote files, links and folders.

    Why: `os.path`, `pathlib` and `shutil` are built on it.
    """
    location = locate_by_name(path)
    if not location or (kwargs and not _named(path, kwargs)):
        try:
            return original(path, *args, **kwargs)
        except FileNotFoundError:
            if kwargs.get("dir_fd") is not None or not (location := behind_local_link(path)):
                after_finding_nothing(path)
                raise
    with searches.step(), fs.lookup.only_looking():
        return fs.lookup.stat(location, follow=original.__name__ == "stat" and kwargs.get("follow_symlinks", True))


@patch("os:listdir", aliases=["pathlib:_NormalAccessor.listdir"])
def listdir(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """List remote folders.

    Why: scripts find their checkpoints and data by listing.
    """
    if not (location := _listed(args, kwargs)):
        return original(*args, **kwargs)
    names = [name for name, _ in fs.tree.entries(location)]
    return list(map(os.fsencode, names)) if isinstance(location.path, bytes) else names


@patch("os:scandir", aliases=["pathlib:_NormalAccessor.scandir", *_GLOBS_SCANDIR])
def scandir(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """List remote folders with the kind of each entry, at one request for a thousand.

    Why: `walk`, `glob` and `copytree` are built on it.
    """
    location = _listed(args, kwargs)
    if location:
        return ScandirIterator(location)
    try:
        return original(*args, **kwargs)
    except FileNotFoundError as cause:
        after_finding_nothing(cause.filename)  # `glob` and `walk` take it for an empty folder
        raise


@patch("os:walk")
def walk(original: Function, /, top: Any, topdown: Any = True, onerror: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Raise when a bucket cannot be reached, unless the caller handles errors.

    Why: by default `walk` takes any error for an empty folder.
    """
    if not locate(top):
        return original(top, topdown, onerror, *args, **kwargs)
    # What a listing calls a folder is no link, so `walk` need not ask that of each.
    results = original(top, topdown, onerror, followlinks=True)
    return searches.strictly(results) if onerror is None else results


@patch("os:mkdir", aliases=["pathlib:_NormalAccessor.mkdir"])
def mkdir(original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Make remote folders.

    Why: unpatched, it makes a local folder named `s3:`, and the run's results go there.
    """
    if location := _named(path, kwargs, follow=False):
        return (fs.working_directory if remote_cwd else fs.tree).make_folder(location)
    if (location := _named(path, kwargs)) and not fs.lookup.exists(location):
        return fs.tree.make_folders(location)  # nobody makes a folder in a bucket before linking to it
    before_creating(path)
    return original(path, *args, **kwargs)


@patch("os:makedirs")
def makedirs(original: Function, /, name: Any, mode: Any = 0o777, exist_ok: Any = False) -> Any:
    """Make a remote folder even if the policy forbids those above it.

    Why: many buckets give each user one prefix.
    """
    if not (location := locate_by_name(name)):
        return original(name, mode, exist_ok)
    return fs.tree.with_parents(location, lambda: original(name, mode, exist_ok), exist_ok=bool(exist_ok))


@patch("pathlib:Path.mkdir")
def path_mkdir(original: Function, self: Any, /, mode: Any = 0o777, parents: Any = False, exist_ok: Any = False) -> Any:
    """Do the same for pathlib.

    Why: it does not use `makedirs`.
    """
    if not parents or not (location := locate_by_name(self)):
        return original(self, mode, parents, exist_ok)
    return fs.tree.with_parents(location, lambda: original(self, mode, parents, exist_ok), exist_ok=bool(exist_ok))


@patch("os:rmdir", aliases=["pathlib:_NormalAccessor.rmdir"])
def rmdir(original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Remove empty remote folders.

    Why: scripts tidy up after themselves.
    """
    if not (location := _named(path, kwargs, follow=False)):
        return original(path, *args, **kwargs)
    return fs.tree.remove_folder(location)


@patch("os:remove", "os:unlink", aliases=["pathlib:_NormalAccessor.unlink"])
def remove(original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Delete remote files.

    Why: scripts keep only their last few checkpoints.
    """
    if not (location := _named(path, kwargs, follow=False)):
        return original(path, *args, **kwargs)
    return fs.tree.remove_file(location)


@patch("os:rename", "os:replace", aliases=["pathlib:_NormalAccessor.rename", "pathlib:_NormalAccessor.replace"])
def rename(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Rename files and folders in a bucket, into one and out of one.

    Why: careful scripts write a temporary file and then rename it.
    """
    folders = kwargs.get("src_dir_fd"), kwargs.get("dst_dir_fd")
    remotes = locate_at(src, folders[0], follow=False), locate_at(dst, folders[1], follow=False)
    if not remotes[1]:
        before_creating(dst)
    if not any(remotes):
        return original(src, dst, *args, **kwargs)
    if any(folder is not None and not remote for folder, remote in zip(folders, remotes, strict=True)):
        names = [remote.path if remote else os.fspath(path) for remote, path in zip(remotes, (src, dst), strict=True)]
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV), names[0], None, names[1])
    return fs.renaming.rename(src, dst)


@patch("os:truncate")
def truncate(original: Function, /, path: Any, length: Any) -> Any:
    """Cut or extend remote files.

    Why: a resumed run may cut its log back.
    """
    if location := locate(path):
        if operator.index(length) < 0:
            raise error(errno.EINVAL, location)
        with fs.files.open_file(location, "r+b") as file:
            file.truncate(length)
        return None
    if type(path) is int and (draft := draft_of(path)):
        draft.before_truncating(length)
    return original(path, length)


@patch("os:utime")
def utime(original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Set the time of remote files.

    Why: `touch`, `copy2` and unpacking an archive do.
    """
    if not (location := _named(path, kwargs)):
        return original(path, *args, **kwargs)
    with contextlib.suppress(FileNotFoundError):
        original("", *args, **kwargs)  # it judges the arguments before it looks for the file
    times = args[0] if args else kwargs.get("times")
    mtime_ns = round(times[1] * 10**9) if times else kwargs["ns"][1] if "ns" in kwargs else time.time_ns()
    return fs.copying.set_mtime(location, mtime_ns, follow=kwargs.get("follow_symlinks", True))


@patch("os:access")
def access(original: Function, /, path: Any, mode: Any, *args: Any, **kwargs: Any) -> Any:
    """Say that what exists can be read and written, and that only folders can be entered.

    Why: libraries ask before they save. Only trying shows what a bucket's policy allows.
    """
    if not (location := _named(path, kwargs)):
        return original(path, mode, *args, **kwargs)
    if location.is_web and mode & os.W_OK:
        return False
    return fs.lookup.check(fs.lookup.is_folder if mode & os.X_OK else fs.lookup.exists, location)


@patch("os:chmod", "os:chown", "os:lchown", aliases=["os:lchmod", "os:chflags", "pathlib:_NormalAccessor.chmod"])
def permissions(original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Accept a change of mode or owner, which a bucket does not store.

    Why: `shutil.copy` and most checkpoint writers set the mode.
    """
    follow = not original.__name__.startswith("l") and kwargs.get("follow_symlinks", True)
    if not (location := _named(path, kwargs, follow=follow)):
        return original(path, *args, **kwargs)
    check_writable(location)
    fs.lookup.stat(location, follow=follow)
    return None


@patch("os:statvfs")
def statvfs(original: Function, /, path: Any) -> Any:
    """Report a pebibyte of free space.

    Why: scripts check for room before they save, and a bucket has no size to report.
    """
    if not (location := locate(path)):
        return original(path)
    fs.lookup.stat(location)
    return os.statvfs_result((4096, 4096, *[_ENDLESS_BLOCKS] * 6, 0, 255))


@patch("os:getxattr", "os:setxattr", "os:removexattr", unless=_lacks_attributes)
def no_link_or_attribute(original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Answer as a disk does for a file that cannot have extended attributes.

    Why: unpatched, they say that the file does not exist.
    """
    if not (location := _named(path, kwargs)):
        return original(path, *args, **kwargs)
    fs.lookup.stat(location, follow=kwargs.get("follow_symlinks", True))
    raise error(errno.ENOTSUP, location)


@patch("os:listxattr", unless=_lacks_attributes)
def listxattr(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Report no extended attributes.

    Why: `copy2` and `copytree` ask for them.
    """
    if not (location := _listed(args, kwargs)):
        return original(*args, **kwargs)
    fs.lookup.stat(location, follow=kwargs.get("follow_symlinks", True))
    return []


@patch("os:mkfifo", aliases=["os:mknod"])
def refuse_special(original: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Raise ENOTSUP for a pipe or device in a bucket.

    Why: unpatched, they say that the folder does not exist.
    """
    if location := _named(path, kwargs, follow=False):
        check_writable(location)
        raise unsupported(location, "pipes or devices")
    before_creating(path)
    return original(path, *args, **kwargs)


@patch("os:fwalk")
def refuse_fwalk(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Raise ENOTSUP for `fwalk` in a bucket.

    Why: it needs descriptors of folders, and without them finds nothing.
    """
    if location := locate_at(args[0] if args else kwargs.get("top", "."), kwargs.get("dir_fd")):
        raise unsupported(location, "descriptors of folders; use os.walk")
    return original(*args, **kwargs)
