"""What a process does when its children start and end."""

from collections.abc import Iterator
from typing import Any

from autopatch.base import shutdown
from autopatch.engine.patch import Function, patch, setup
from autopatch.features.petrel.stdlib import strays
from autopatch.storage import threads, writes
from autopatch.storage.fs.strays import watch
from autopatch.storage.writes import draft_of, orphans


@setup()
def send_for_dead_children() -> Iterator[None]:
    """At exit, upload what descendants had flushed when a signal ended them.

    Why: pools, DataLoaders and launchers end their workers with SIGTERM, which runs no exit handler.
    """
    shutdown.at_exit(orphans.finish_at_exit, order=-1)
    yield
    shutdown.cancel(orphans.finish_at_exit)


@patch(
    *("subprocess:Popen.wait", "subprocess:Popen.poll"),
    *("multiprocessing.popen_fork:Popen.poll", "multiprocessing.popen_forkserver:Popen.poll"),
)
def child_has_ended(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Upload what a killed child had flushed as soon as its end is known, and look for stray local folders.

    Why: the next worker may read the file or append to it.
    """
    was_running = self.returncode is None
    status = original(self, *args, **kwargs)
    if was_running and status is not None:
        _after_child(status)
    return status


@patch("os:system")
def command_has_ended(original: Function, /, command: Any) -> Any:
    """Do the same after a shell command.

    Why: a program that is not served makes a local folder of a location, and succeeds.
    """
    _after_child(status := original(command))
    return status


def _after_child(status: int) -> None:
    if status and not threads.current.is_in_sdk:
        orphans.send()
    strays.report(at_exit=False)


@patch("subprocess:Popen.__init__", "multiprocessing.process:BaseProcess.start", "os:fork", "os:system")
def child_is_starting(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Upload a log that has just been begun with mode `w`, and remember where the child runs.

    Why: the child may append to that log, or leave stray folders there.
    """
    if writes.has_drafts() and not threads.current.is_in_sdk:
        writes.drafts.before_starting_child([draft_of(kwargs.get(name)) for name in ("stdout", "stderr")])
    if kwargs.get("cwd") is not None:
        watch(kwargs["cwd"])
    return original(*args, **kwargs)


@patch("os:execv", "os:execve")
def send_before_exec(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Upload what has been flushed before the process becomes another program.

    Why: that runs no exit handler.
    """
    orphans.send_if_one_has_died()
    if writes.has_drafts():
        writes.drafts.send_all()
    return original(*args, **kwargs)
