"""Run one turn in a process of its own, and measure a part of it."""

import contextlib
import mmap
import os
import pickle
import re
import resource
import statistics
import sys
import time
import traceback
from pathlib import Path
from typing import NamedTuple

import torch


class Cost(NamedTuple):
    wall: float
    cpu: float  # of the client, its children too
    memory: float  # MiB of resident memory at the peak, above that at the start


def _resident_mib(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def warm_memory(size):
    """A virtual machine hands idle memory back to its host, and whoever touches it next would pay for that."""
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as block:
        block.madvise(mmap.MADV_HUGEPAGE)
        block[:: mmap.PAGESIZE] = bytes(-(-size // mmap.PAGESIZE))


def measure(action, warmed=1536 * 2**20):
    """The action's result, and its cost."""
    warm_memory(warmed)
    Path("/proc/self/clear_refs").write_text("5")
    memory, cpu, wall = _resident_mib("VmRSS"), _cpu(), time.perf_counter()
    result = action()
    return result, Cost(time.perf_counter() - wall, _cpu() - cpu, _resident_mib("VmHWM") - memory)


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def checksum(tensors):
    """Reads every byte, and so touches every page."""
    return {name: tensor.detach().view(-1).view(torch.int64).sum().item() for name, tensor in tensors.items()}


def start(function, *arguments):
    """Fork, so that no turn inherits another's connections, and none pays for importing torch."""
    reader, writer = os.pipe()
    sys.stdout.flush()
    if pid := os.fork():
        os.close(writer)
        return pid, reader
    try:
        with open(writer, "wb") as pipe:
            pickle.dump(function(*arguments), pipe)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def result_of(child):
    pid, reader = child
    with open(reader, "rb") as pipe, contextlib.suppress(EOFError):
        try:
            return pickle.load(pipe)
        finally:
            os.waitpid(pid, 0)
    raise SystemExit("a turn failed")


def apart(function, *arguments):
    return result_of(start(function, *arguments))
