import os
import sys
from collections.abc import Iterator
from typing import Any

from autopatch.base import workspace
from autopatch.engine.patch import Function, patch, setup
from autopatch.features import Order
from autopatch.storage import fs
from autopatch.storage.fs import strays
from autopatch.storage.location import anchored, locate, locate_url, note_working_directory, remote_cwd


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


@patch("os:getcwd", "os:getcwdb", aliases=["pathlib:_NormalAccessor.getcwd"])
def getcwd(original: Function, /) -> Any:
    """Spell a remote working directory as `abspath` spells its location.

    Why: the real one is in the cache folder, under a name that is new in each run.
    """
    here = original()
    if not remote_cwd or not (location := locate_url(here)):
        return here
    return os.fsencode(anchored(location.url)) if isinstance(here, bytes) else anchored(location.url)


@patch("os:rename", "os:replace", order=Order.STORAGE - 1)
def rename_working_directory(original: Function, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    """Stay in a remote working directory that is renamed.

    Why: relative paths would lead to the old name.
    """
    here, old = (locate(os.curdir), locate(src, follow=False)) if remote_cwd else (None, None)
    if not (here and old and f"{here.url}/".startswith(f"{old.url}/")):
        return original(src, dst, *args, **kwargs)
    moved = os.fsdecode(os.path.abspath(dst)) + here.url[len(old.url) :]
    original(src, dst, *args, **kwargs)
    return os.chdir(moved)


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
