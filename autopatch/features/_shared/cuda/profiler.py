"""torch's profiler, and NVTX ranges."""

import contextlib
import threading
from typing import Any

from torch.profiler import ProfilerActivity, record_function

from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.target import target

_this_thread = threading.local()


@patch("torch.profiler.profiler:_KinetoProfile.__init__")
def profiler(initialize: Function, self: Any, /, **kwargs: Any) -> Any:
    """Profile the target where CUDA is asked for.

    Why: a profile of CUDA alone would be empty.
    """
    activities = kwargs.get("activities")
    if activities is None or not target():
        return initialize(self, **kwargs)
    activities = list(activities)
    if ProfilerActivity.CUDA in activities:
        wanted = [ProfilerActivity.CPU, *target().profiler_activities()]
        activities = wanted + [each for each in activities if each not in (*wanted, ProfilerActivity.CUDA)]
    return initialize(self, **kwargs | {"activities": activities})


@patch("torch.cuda.nvtx:range_push", "torch.cuda.nvtx:range_pop", "torch.cuda.nvtx:mark")
def nvtx(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Show NVTX ranges and marks in torch's profiler.

    Why: a build of torch without CUDA raises for them.
    """
    if not target():
        return original(*args, **kwargs)
    ranges = vars(_this_thread).setdefault("ranges", [])
    if original.__name__ == "range_pop":
        if not ranges:
            return -1
        ranges.pop().close()
        return len(ranges)
    scope = contextlib.ExitStack()
    scope.enter_context(record_function(*args, *kwargs.values()))
    if original.__name__ == "mark":
        return scope.close()
    ranges.append(scope)
    return len(ranges) - 1
