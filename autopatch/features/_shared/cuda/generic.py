"""torch's generic names for whichever accelerator there is: `torch.accelerator`, `Stream`, `Event` and a bare index.

To the program that accelerator is CUDA, on every target. Libraries that choose a device themselves get the truth.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch

from autopatch.compat.torch import GENERIC_STREAMS, accelerator_lacks
from autopatch.engine.patch import Function, patch, setup
from autopatch.engine.registry import features
from autopatch.features._shared.cuda.stand_ins import intercepting
from autopatch.features._shared.cuda.target import Untranslatable, is_cuda, sees_cuda, target, translate, translated

_MEMORY = (
    *("empty_cache", "max_memory_allocated", "max_memory_reserved", "memory_allocated", "memory_reserved"),
    *("memory_stats", "reset_accumulated_memory_stats", "reset_peak_memory_stats", "get_memory_info"),
)
ACTIONS = (
    *("current_device_index", "current_device_idx", "set_device_index", "set_device_idx"),
    *("current_stream", "set_stream", *_MEMORY),
)
_NAME_IN_CUDA = {
    **dict.fromkeys(("current_device_index", "current_device_idx"), "current_device"),
    **dict.fromkeys(("set_device_index", "set_device_idx"), "set_device"),
    "get_memory_info": "mem_get_info",
}


@patch("torch.accelerator:current_accelerator")
def current_accelerator(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Tell the program that its accelerator is CUDA.

    Why: programs that are told of another kind, or of none, skip DDP, and their ranks train apart.
    """
    if not sees_cuda():
        return original(*args, **kwargs)
    must_be_available = args[0] if args else kwargs.get("check_available")
    return None if must_be_available and not torch.cuda.is_available() else torch.device("cuda")


@patch(
    "torch.accelerator:is_available",
    aliases=[
        *(f"torch.accelerator:{name}" for name in ("device_count", *ACTIONS)),
        *(f"torch.accelerator.memory:{name}" for name in _MEMORY),
    ],
)
def accelerator_functions(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Answer `torch.accelerator` as `torch.cuda` is answered.

    Why: it asks torch's native code, which knows of no CUDA.
    """
    if not sees_cuda():
        return original(*args, **kwargs)
    if original.__name__.endswith("_stream") and not target().is_cpu:  # only generic streams go with generic events
        return original(*map(translate, args), **kwargs)
    return getattr(torch.cuda, _NAME_IN_CUDA.get(original.__name__, original.__name__))(*args, **kwargs)


@patch("torch.accelerator:synchronize")
def synchronize_accelerator(original: Function, device: Any = None, /) -> Any:
    """Wait for the target.

    Why: programs call it, and it is what torch.compile makes of `torch.cuda.synchronize`.
    """
    return torch.cuda.synchronize(device) if sees_cuda() or (target() and is_cuda(device)) else original(device)


@patch(
    "torch.accelerator:device_index.__enter__",
    "torch.accelerator:device_index.__exit__",
    unless=lambda: accelerator_lacks("device_index"),
)
def accelerator_device_index(original: Function, self: Any, /, *exception: Any) -> Any:
    """Let `with torch.accelerator.device_index(...)` switch the target's current device.

    Why: it goes to native code directly.
    """
    if self.idx is None or not sees_cuda():
        return original(self, *exception)
    self.prev_idx = torch.cuda._exchange_device(self.prev_idx if exception else self.idx)
    return None


@patch(
    "torch.accelerator:get_device_capability",
    aliases=[
        f"torch.accelerator{name}" for name in (":empty_host_cache", ".memory:empty_host_cache", ":Graph.__new__")
    ],
    unless=lambda: accelerator_lacks("get_device_capability"),
)
def accelerator_extras(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Leave to a real device what `torch.cuda` has no name for. The CPU has no pinned cache, and refuses the rest.

    Why: torch would say that there is no accelerator, just after the program was told of one.
    """
    if not target().is_cpu:
        return original(*map(translate, args), **kwargs)
    if (name := original.__qualname__.partition(".")[0]) != "empty_host_cache":
        raise Untranslatable(f"torch.accelerator.{name}", "it has nothing like it; take the call out, or guard it")
    return None


@patch("torch:get_device_module", unless=GENERIC_STREAMS.unmet)
def default_device_module(original: Function, /, device: Any = None) -> Any:
    """Give `torch.cuda` as the module of the program's accelerator.

    Why: `torch.cpu` lacks most of its functions.
    """
    return torch.cuda if device is None and sees_cuda() else original(device)


@setup("torch", unless=GENERIC_STREAMS.unmet)
def generic_streams() -> Iterator[None]:
    """Let `torch.Stream` and `torch.Event` take a CUDA device.

    Why: they are native classes that read the device themselves, and the CPU has no events of its own.
    """
    yield from intercepting({torch.Stream: _stream_or_event, torch.Event: _stream_or_event})


def _stream_or_event(new: Function, kind: type, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) > 1 or "stream_id" in kwargs:  # a stream that exists, named by its numbers
        return new(kind, *args, **kwargs)
    args, kwargs = translated(args, kwargs)
    device = args[0] if args else kwargs.get("device")
    if kind in (torch.Stream, torch.Event) and target().is_cpu and str(device or "cpu") == "cpu" and sees_cuda():
        return getattr(target().module, kind.__name__)(**{key: kwargs[key] for key in kwargs.keys() - {"device"}})
    return new(kind, *args, **kwargs)


def _reads_an_index_as_cuda() -> str | None:
    with suppress(RuntimeError):
        if torch.device(0).type == "cuda":
            return "this build of torch reads a bare index as CUDA's"
    return None if "cpu" in features else "an accelerator reads a bare index as its own"


@setup("torch", unless=_reads_an_index_as_cuda)
def device_from_index() -> Iterator[None]:
    """Make `torch.device(0)` mean `cuda:0` when the CPU is the target. The class and its objects stay torch's own.

    Why: programs write `torch.device(local_rank)`, and a build without CUDA has no accelerator for the index to name.
    """
    yield from intercepting({torch.device: _device})


def _device(new: Function, kind: type, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and not kwargs and hasattr(args[0], "__index__") and target().is_cpu:
        args = "cuda", args[0]
    return new(kind, *args, **kwargs)
