"""Who started this process, and whom it has started. The names come from Linux's /proc; elsewhere there are none."""

import contextlib
import resource
import sys
import time
from functools import cache

from autopatch.base import forks
from autopatch.base.originals import open, os

ANCESTORS = "ancestors"  # a file in each spool, with the `lineage` above its owner
_ENDS_WITH_ITS_PARENT = (b"from multiprocessing.resource_tracker ", b"from multiprocessing.forkserver ")


@cache
def boot_id() -> str:
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read()
    except OSError:
        return ""


@cache
def lineage() -> list[str]:
    """A name for this process and then for each ancestor, which no other process has had on any node."""
    names, pid = [], "self"
    with contextlib.suppress(OSError):  # the first process has parent 0, and other users' may be hidden
        while True:
            with open(f"/proc/{pid}/stat", "rb") as file:
                front, _, rest = file.read().decode(errors="replace").rpartition(") ")
            fields = rest.split()  # from the third on, as proc(5) counts
            names.append(f"{boot_id().strip()}:{front.split()[0]}:{fields[19]}")  # with the time of its start
            pid = fields[1]
    return names


@cache
def job_started() -> float:
    """When this process started, or its parent if it is a worker, which a DataLoader replaces for each epoch."""
    workers = sys.modules.get("multiprocessing.process")
    for name in lineage()[1 if workers and workers.parent_process() else 0 :]:
        since_boot = int(name.rpartition(":")[2]) / os.sysconf("SC_CLK_TCK")
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot
    return time.time()


def own_name() -> str:
    """For `has_ended`. A process id means something only on one node, and in one container."""
    try:
        return f"{boot_id().strip()}:{os.stat('/proc/self/ns/pid').st_ino}:{os.getpid()}"
    except OSError:
        return "unknown"


def has_ended(name: str) -> bool:
    """False if that cannot be known."""
    place, _, pid = name.rpartition(":")
    if place and place == own_name().rpartition(":")[0] and pid.isdecimal():
        try:
            os.kill(int(pid), 0)
        except OSError as cause:
            return isinstance(cause, ProcessLookupError)
    return False


def others_work_in(folder: str) -> bool:
    """Whether it holds the working directory of another process."""
    for pid in filter(str.isdecimal, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError):  # it has ended, or is another user's
            if int(pid) != os.getpid() and f"{os.readlink(f'/proc/{pid}/cwd')}/".startswith(f"{folder}/"):
                with open(f"/proc/{pid}/cmdline", "rb") as file:
                    command = file.read()
                if not any(helper in command for helper in _ENDS_WITH_ITS_PARENT):
                    return True
    return False


def reaped_children() -> int:
    """A number that grows whenever this process has waited for a child, by whatever means."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def has_had_children() -> bool:
    return _has_dead_child() is not None or reaped_children() > 0


def has_zombies() -> bool:
    return bool(_has_dead_child())


def _has_dead_child() -> bool | None:
    """None if there is no child at all."""
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None  # leaves it to the program
    except (ChildProcessError, AttributeError):
        return None


forks.in_child(lineage.cache_clear)
