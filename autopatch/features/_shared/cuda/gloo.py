"""Keep a Gloo group from deadlocking as it is freed, and from aborting the process as that ends.

Gloo's destructor waits for its threads, which may need the interpreter's lock to free the last collective's tensors.
The backend's own Python object gives that lock up when it goes, but the native objects that hold a group do not. So
each of those is made to hold that Python object, and drops it just after its own reference. No group lives longer.
"""

import atexit
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch

from autopatch.engine.patch import Function, patch, setup
from autopatch.features._shared.cuda.c10d import C10D

_backends: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # by the object that holds its group
_threads: set[Path] = set()  # that began with a group
_TASKS = Path("/proc/self/task")
_PAUSE, _PATIENCE = 0.02, 5.0  # seconds


@patch(f"{C10D}:_new_process_group_helper")
def free_gloo_unlocked(create: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Have a group's Gloo backend freed without the interpreter's lock.

    Why: a rank that destroys its group right after a collective may otherwise hang.
    """
    before = set(_TASKS.glob("*"))
    group, store = create(*args, **kwargs)
    if isinstance(group, torch.distributed.ProcessGroup):  # a rank outside the group gets a number
        with suppress(RuntimeError):  # it has no backend for the CPU
            _backends[group] = group._get_backend(torch.device("cpu"))
            _threads.update(set(_TASKS.glob("*")) - before)
    return group, store


@patch("torch.nn.parallel.distributed:DistributedDataParallel._ddp_init_helper")
def free_ddp_unlocked(initialize: Function, self: Any, /, *args: Any, **kwargs: Any) -> None:
    """Do the same where DDP is the last to hold the group.

    Why: its reducer outlives `destroy_process_group`, until the function that made the model returns.
    """
    initialize(self, *args, **kwargs)
    if (backend := _backends.get(self.process_group)) is not None:
        _backends[self.reducer] = _backends[self.logger] = backend  # the logger holds the reducer


@setup("torch")
def settle_gloo_at_exit() -> Iterator[None]:
    """Let Gloo's threads finish with the last collective before Python ends, if a group is still there.

    Why: a thread that asks for the interpreter's lock after that aborts a process that has done its work.
    """
    atexit.register(_settle)
    yield
    atexit.unregister(_settle)


def _settle() -> None:
    """Gloo cannot be asked. But a thread that sleeps while the lock is free is not waiting for the lock."""
    deadline = time.monotonic() + _PATIENCE
    while _backends and time.monotonic() < deadline:
        time.sleep(_PAUSE)
        if not any(map(_is_running, _threads)):
            return


def _is_running(thread: Path) -> bool:
    try:
        return (thread / "stat").read_bytes().rpartition(b")")[2].split()[0] != b"S"
    except (OSError, IndexError):  # it has ended
        return False
