"""The profiler and TorchScript."""

import contextlib
import ctypes
import threading
from typing import Any

from torch.profiler import ProfilerActivity, record_function, supported_activities

from autopatch.base import log
from autopatch.engine.patch import patch
from autopatch.engine.wrapper import unpatched
from autopatch.features.cuda import scripts
from autopatch.features.cuda.target import Function, stands_down, target

_this_thread = threading.local()


@patch("torch.profiler.profiler:_KinetoProfile.__init__", unless=stands_down)
def profiler(initialize: Function, self: Any, /, **kwargs: Any) -> Any:
    """Profile the target where CUDA is asked for.

    Why: a profile of CUDA alone would be empty.
    """
    activities = kwargs.get("activities")
    if activities is None or not target():
        return initialize(self, **kwargs)
    activities = list(activities)
    if ProfilerActivity.CUDA in activities:
        wanted = [ProfilerActivity.CPU]
        if target() == "npu" and _can_trace_npu():
            wanted.append(ProfilerActivity.PrivateUse1)
        elif target() == "npu":
            log.warning("npu: torch.profiler records the host's side only; torch_npu.profiler times the NPU's kernels")
        activities = wanted + [each for each in activities if each not in (*wanted, ProfilerActivity.CUDA)]
    return initialize(self, **kwargs | {"activities": activities})


def _can_trace_npu() -> bool:
    """torch_npu offers the activity whether or not CANN's tracing library is there, and then fails at the end."""
    try:
        ctypes.CDLL("libmspti.so")
    except OSError:
        return False
    return ProfilerActivity.PrivateUse1 in supported_activities()


@patch("torch.cuda.nvtx:range_push", "torch.cuda.nvtx:range_pop", "torch.cuda.nvtx:mark", unless=stands_down)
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


@patch("torch.jit._builtins:_find_builtin", aliases=["torch.jit._recursive:_find_builtin"], unless=stands_down)
def script_builtins(find: Function, /, fn: Any) -> Any:
    """Let TorchScript recognise the functions that we wrap.

    Why: it knows torch's operators by identity, and would try to compile our wrappers.
    """
    return find(fn) or find(unpatched(fn))


@patch("torch._sources:parse_def", aliases=["torch.jit.frontend:parse_def"], unless=stands_down)
def script_source(parse: Function, /, fn: Any) -> Any:
    """Translate the CUDA devices that a scripted function spells out.

    Why: compiled code calls no Python function, and so none of our patches.
    """
    parsed = parse(fn)
    if target() and "cuda" in parsed.source:
        scripts.translate_source(parsed.ast)
    return parsed
