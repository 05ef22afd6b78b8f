"""Who started this process, and whom it has started. The names come from Linux's /proc; elsewhere there are none."""

import contextlib
import os
import resource
from functools import cache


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


def reaped_children() -> int:
    """A number that grows whenever this process has waited for a child, by whatever means."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def has_had_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # leaves the status for the program
    except (ChildProcessError, AttributeError):
        return reaped_children() > 0
    return True


os.register_at_fork(after_in_child=lineage.cache_clear)
