import errno
import os
import shutil
import stat
import sys
from typing import Any

from autopatch.base import log
from autopatch.base.originals import unwrapped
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


@patch("shutil:copytree")
def copytree(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Copy a folder's files side by side, at two requests each.

    Why: unpatched, it copies one file at a time, and asks about each again and again.
    """
    ends = list(filter(None, (locate(src), locate(dst))))
    is_odd = any(each.is_web or not each.bucket or isinstance(each.path, bytes) for each in ends)
    if not ends or is_odd or (len(ends) == 2 and f"{ends[1].url}/".startswith(f"{ends[0].url}/")):  # or into itself
        return original(src, dst, *args, **kwargs)
    return _copytree(original, src, dst, *args, **kwargs)


def _copytree(
    original: Function,
    src: Any,
    dst: Any,
    symlinks: Any = False,
    ignore: Any = None,
    copy_function: Any = None,
    ignore_dangling_symlinks: Any = False,
    dirs_exist_ok: Any = False,
) -> Any:
    """What is no plain file is left to the original."""
    chosen = unwrapped(copy_function or shutil.copy2)  # the original's default is the unpatched one
    if not (copy := next((each for each in (shutil.copy2, shutil.copy) if unwrapped(each) is chosen), None)):
        return original(src, dst, symlinks, ignore, copy_function, ignore_dangling_symlinks, dirs_exist_ok)
    sys.audit("shutil.copytree", src, dst)
    job = fs.tree_copies.TreeCopy(ignore, keeps_times=copy is shutil.copy2)
    job.run(os.fspath(src), os.fspath(dst), lambda: os.makedirs(dst, exist_ok=dirs_exist_ok), is_new=not dirs_exist_ok)
    for folder in job.folders:

        def done_or_ignored(path: str, names: list[str], folder: Any = folder) -> Any:
            if path == folder.source:
                return set(names).difference(folder.left)
            return ignore(path, names) if ignore else ()

        try:
            if folder.left:
                original(folder.source, folder.target, symlinks, done_or_ignored, copy, ignore_dangling_symlinks, True)
            elif folder.status:
                os.utime(folder.target, ns=(folder.status.st_mtime_ns,) * 2)
                os.chmod(folder.target, stat.S_IMODE(folder.status.st_mode))
        except shutil.Error as cause:
            job.errors += cause.args[0]
        except OSError as cause:
            job.errors.append((folder.source, folder.target, str(cause)))
    if job.errors:
        raise shutil.Error(job.errors)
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
    if not source:
        return original(src, dst, *args, **kwargs)
    with fs.files.afresh():  # it may copy and then delete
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
