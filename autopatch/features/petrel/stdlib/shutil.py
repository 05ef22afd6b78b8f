import errno
import os
import shutil
import stat
import sys
from typing import Any

from autopatch.base import log
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.stdlib import before_python_3_14
from autopatch.storage import fs
from autopatch.storage.errors import check_writable, error, means_absent, until_unchanged
from autopatch.storage.location import locate, locate_at


@patch("shutil:copyfile")
def copyfile(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Copy into a bucket as one upload, or on the server if the source is there too.

    Why: unpatched, every byte would pass through the cache and the spool.
    """
    if locate(dst) and not _copies_link(src, kwargs):
        return _copy(src, dst, None)
    if locate(src):
        return until_unchanged(lambda: original(src, dst, *args, **kwargs))
    return original(src, dst, *args, **kwargs)


@patch("shutil:copy2")
def copy2(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Copy into a bucket with the source's time in one step.

    Why: setting the time afterwards makes the server copy the object again.
    """
    if not locate(dst) or _copies_link(src, kwargs):
        return original(src, dst, *args, **kwargs)
    if os.path.isdir(dst):
        dst = os.path.join(dst, os.path.basename(src))
    return _copy(src, dst, os.stat(src).st_mtime_ns)


@patch("pathlib:Path._copy_from_file", unless=before_python_3_14)
def path_copy(original: Function, self: Any, /, source: Any, preserve_metadata: Any = False) -> Any:
    """Let `Path.copy` copy each file as `shutil` does here: as one upload, or on the server.

    Why: unpatched, every byte would pass through the spool, and a failed read would leave half a file.
    """
    if locate(self) and isinstance(source, os.PathLike):
        try:
            _copy(os.fspath(source), os.fspath(self), os.stat(source).st_mtime_ns if preserve_metadata else None)
        except shutil.SameFileError:
            raise OSError(errno.EINVAL, "Source and target are the same file", str(source), None, str(self)) from None
        return None
    if locate(source):
        return until_unchanged(lambda: original(self, source, preserve_metadata))
    return original(self, source, preserve_metadata)


def _copies_link(src: Any, kwargs: dict[str, Any]) -> bool:
    """A local link is copied as the file that it leads to, which the bucket may not have."""
    return not kwargs.get("follow_symlinks", True) and bool(locate(src, follow=False)) and os.path.islink(src)


def _copy(src: Any, dst: Any, mtime_ns: int | None) -> Any:
    source, target = locate(src), locate(dst)
    assert target
    check_writable(target)
    if source and fs.lookup.inode(source) == fs.lookup.inode(target) and os.path.exists(src):
        raise shutil.SameFileError(f"{src!r} and {dst!r} are the same file")
    if not source and stat.S_ISFIFO(os.stat(src).st_mode):  # opening it would wait for a writer
        raise shutil.SpecialFileError(f"{src!r} is a named pipe")
    fs.copying.copy_file(src, target, mtime_ns)
    return dst


@patch("shutil:move")
def move(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Refuse to move a bucket, a folder with keys that listings leave out, or what may not be deleted.

    Why: when `rename` refuses, `move` copies what it can list and then deletes everything.
    """
    source = locate(src, follow=False)
    for location in filter(None, (source, locate(dst))):
        check_writable(location)
    if source and source.key:
        fs.moving.check_may_move(source)
    if source and os.path.isdir(src):
        if not source.key:
            raise error(errno.EBUSY, source, "a bucket cannot be renamed")
        fs.tree.check_listings_show_all(source)
    return original(src, dst, *args, **kwargs)


@patch("shutil:rmtree")
def rmtree(
    original: Function, /, path: Any, ignore_errors: Any = False, onerror: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """Delete a remote folder at a thousand files to a request.

    Why: it works through descriptors of folders, which a bucket does not have.
    """
    if not (location := locate_at(path, kwargs.get("dir_fd"), follow=False)):
        return original(path, ignore_errors, onerror, *args, **kwargs)
    try:
        fs.tree.remove_tree(location)
    except OSError as cause:
        if ignore_errors:
            if not means_absent(cause):
                log.warning(f"a folder was not deleted: {cause}")
        elif onexc := kwargs.get("onexc"):
            onexc(os.rmdir, path, cause)
        elif onerror:
            onerror(os.rmdir, path, sys.exc_info())
        else:
            raise
    return None


@patch("filecmp:cmp")
def compare_files(original: Function, /, f1: Any, f2: Any, *args: Any, **kwargs: Any) -> Any:
    """Always compare the bytes of remote files.

    Why: it trusts equal sizes and times, but the time of an object from another tool counts whole seconds.
    """
    if not (locate(f1) or locate(f2)):
        return original(f1, f2, *args, **kwargs)
    sys.modules["filecmp"].clear_cache()
    return original(f1, f2, shallow=False)
