"""Keep a Gloo group from deadlocking as it is freed.

Gloo's destructor waits for its threads, which may need the interpreter's lock to free the last collective's tensors.
The backend's own Python object gives that lock up when it goes, but the native objects that hold a group do not. So
each of those is made to hold that Python object, and drops it just after its own reference. No group lives longer.
"""

from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import torch

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.c10d import C10D

_backends: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # by the object that holds its group


@patch(f"{C10D}:_new_process_group_helper")
def free_gloo_unlocked(create: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Have a group's Gloo backend freed without the interpreter's lock.

    Why: a rank that destroys its group right after a collective may otherwise hang.
    """
    group, store = create(*args, **kwargs)
    if isinstance(group, torch.distributed.ProcessGroup):  # a rank outside the group gets a number
        with suppress(RuntimeError):  # it has no backend for the CPU
            _backends[group] = group._get_backend(torch.device("cpu"))
    return group, store


@patch("torch.nn.parallel.distributed:DistributedDataParallel._ddp_init_helper")
def free_ddp_unlocked(initialize: Function, self: Any, /, *args: Any, **kwargs: Any) -> None:
    """Do the same where DDP is the last to hold the group.

    Why: its reducer outlives `destroy_process_group`, until the function that made the model returns.
    """
    initialize(self, *args, **kwargs)
    if (backend := _backends.get(self.process_group)) is not None:
        _backends[self.reducer] = _backends[self.logger] = backend  # the logger holds the reducer
