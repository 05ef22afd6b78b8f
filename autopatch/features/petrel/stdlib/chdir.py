import os
import sys
from collections.abc import Iterator
from typing import Any

from autopatch.base import workspace
from autopatch.engine.patch import Function, patch, setup
from autopatch.storage import fs
from autopatch.storage.fs import strays
from autopatch.storage.location import locate, note_working_directory, remote_cwd


def _was_ever_remote() -> bool:
    return f"{fs.__name__}.working_directory" in sys.modules


def _after_moving() -> None:
    note_working_directory()
    if remote_cwd or _was_ever_remote():
        fs.working_directory.has_moved()


@setup()
def start_in_a_bucket() -> Iterator[None]:
    """Let a process that was started in a remote working directory stay there.

    Why: workers and helper scripts use the relative paths that their parent gives them.
    """
    _after_moving()
    yield
    remote_cwd.clear()


@patch("os:chdir", "os:fchdir")
def chdir(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Make a remote folder the working directory.

    Why: Hydra starts each run that way, and jsonargparse saves a configuration.
    """
    strays.watch(os.curdir)
    if len(args) + len(kwargs) == 1 and (location := locate(args[0] if args else kwargs.get("path"))):
        original(fs.working_directory.local_folder(location))
    else:
        original(*args, **kwargs)
    _after_moving()


@patch("subprocess:Popen.__init__")
def start_child_in_a_bucket(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Accept a remote folder as `cwd=`.

    Why: launchers start each job in its output folder.
    """
    if location := locate(kwargs.get("cwd")):
        kwargs["cwd"] = fs.working_directory.local_folder(location)
    if (location or remote_cwd) and kwargs.get("env") is not None:
        kwargs["env"] = {workspace.STARTED_IN: workspace.start_folder, **kwargs["env"]}
    return original(*args, **kwargs)


@patch("os:system", "subprocess:Popen.wait", "subprocess:Popen.poll")
def send_what_a_child_wrote(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Upload what a program has written in a remote working directory as soon as it has ended.

    Why: to a native program that is a local folder.
    """
    status = original(*args, **kwargs)
    if status is not None and _was_ever_remote():
        fs.working_directory.send()
    return status
