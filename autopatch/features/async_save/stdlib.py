"""Each way in which a program could notice an unfinished write waits for it."""

import os
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.async_save import pending
from autopatch.features.async_save.pending import is_inside, is_listed_by, is_seen_by
from autopatch.storage import threads


def _paths(args: tuple[Any, ...], kwargs: dict[str, Any], count: int) -> list[Any]:
    return [*args[:count], *(kwargs[name] for name in ("file", "path", "s", "src", "dst") if name in kwargs)]


@patch(
    "builtins:open",
    *("io:open", "os:open", "os:stat", "os:lstat", "os:access", "os:chmod", "os:chown", "os:utime", "os:truncate"),
    *("posixpath:exists", "posixpath:lexists", "posixpath:isfile", "posixpath:isdir", "os:mkdir"),
    aliases=[
        *("genericpath:exists", "genericpath:lexists", "genericpath:isfile", "genericpath:isdir"),
        *("tarfile:bltn_open", "bz2:_builtin_open", "glob:_StringGlobber.lstat"),
        *(f"pathlib:_NormalAccessor.{name}" for name in ("open", "stat", "chmod")),
    ],
)
def wait_to_touch(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Wait for a file's write before the file is opened, examined or changed.

    Why: the program believes that it has been written.
    """
    if pending.writes:
        # A folder is opened in order to be synced, or to be listed through its descriptor.
        pending.wait(is_listed_by if original.__name__ == "open" else is_seen_by, *_paths(args, kwargs, 1))
    return original(*args, **kwargs)


@patch(
    "os:listdir",
    "os:scandir",
    aliases=["glob:_StringGlobber.scandir", "pathlib:_NormalAccessor.listdir", "pathlib:_NormalAccessor.scandir"],
)
def wait_to_list(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Wait for a file's write before its folder is listed.

    Why: the listing must show the file, and not our temporary one.
    """
    if pending.writes:
        pending.wait(is_listed_by, *(path or "." for path in _paths(args, kwargs, 1) or [None]))
    return original(*args, **kwargs)


@patch(
    "shutil:copyfile",
    *("shutil:copy2", "shutil:copytree", "shutil:move", "os:link"),
    aliases=["pathlib:_NormalAccessor.link"],
)
def wait_to_copy(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Wait for a file's write before it is copied, linked or copied over.

    Why: a bucket's server copies without our opening anything.
    """
    if pending.writes:
        pending.wait(is_inside, *_paths(args, kwargs, 2))
    return original(*args, **kwargs)


@patch("os:rename", "os:replace", aliases=["pathlib:_NormalAccessor.rename", "pathlib:_NormalAccessor.replace"])
def wait_to_rename(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Wait for a file's write before it or its folder is renamed, or a file of its kind is replaced.

    Why: the file must move whole, and what is replaced may be the previous checkpoint.
    """
    if pending.writes:
        pending.wait(is_inside, src, dst)
        pending.wait(lambda written, asked: os.path.splitext(written[-1])[1] == os.path.splitext(asked[-1])[1], dst)
    return original(src, dst, *args, **kwargs)


@patch(
    "os:remove",
    *("os:unlink", "os:rmdir", "shutil:rmtree"),
    aliases=["pathlib:_NormalAccessor.unlink", "pathlib:_NormalAccessor.rmdir"],
)
def wait_to_delete(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Wait for the write before anything at all is deleted, and delete nothing if it has failed.

    Why: any file or folder may be the previous checkpoint, which must stay until its successor is safe.
    """
    pending.wait()
    return original(*args, **kwargs)


@patch(
    "os:fork",
    *("os:forkpty", "os:system", "os:execv", "os:execve", "os:posix_spawn", "os:posix_spawnp"),
    *("subprocess:Popen.__init__", "multiprocessing.process:BaseProcess.start"),
)
def wait_to_start_process(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Wait for the write before another process starts.

    Why: that process may read the file, and cannot wait for it.
    """
    if not threads.current.is_in_sdk:
        pending.wait()
    return original(*args, **kwargs)


@patch("os:kill", "os:killpg", "os:abort", "signal:raise_signal", "signal:pthread_kill")
def wait_to_kill(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Wait for the write before the program sends a signal.

    Why: a handler that saves on SIGTERM often ends by sending the signal to itself again.
    """
    if args[1:] != (0,) and not threads.is_ours():
        pending.wait_quietly()
    return original(*args, **kwargs)
