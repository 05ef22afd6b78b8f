"""The functions and classes of `torch.cuda`, answered by the target's own module."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from autopatch.engine.patch import Function, patch, setup
from autopatch.features._shared.cuda.stand_ins import replacing, stand_in
from autopatch.features._shared.cuda.target import Untranslatable, is_cuda, sees_cuda, target, translate

_SEEDING = ("manual_seed", "manual_seed_all", "seed", "seed_all")
_AVAILABILITY = ("device_count", "is_initialized", "is_bf16_supported", "is_current_stream_capturing")
_FORWARDED = {
    "torch.cuda": (
        *("can_device_access_peer", "current_device", "current_stream", "default_stream", "get_device_name", "init"),
        *("get_sync_debug_mode", "ipc_collect", "set_device", "set_stream", "set_sync_debug_mode", "stream"),
        *("clock_rate", "device_memory_used", "memory_usage", "power_draw", "temperature", "utilization"),
    ),
    "torch.cuda.random": ("get_rng_state", "get_rng_state_all", "initial_seed", "set_rng_state", "set_rng_state_all"),
    "torch.cuda.memory": (
        *("empty_cache", "max_memory_allocated", "max_memory_cached", "max_memory_reserved", "mem_get_info"),
        *("memory_allocated", "memory_cached", "memory_reserved", "memory_snapshot", "memory_stats", "memory_summary"),
        *("memory_stats_as_nested_dict", "reset_accumulated_memory_stats", "reset_max_memory_allocated"),
        *("reset_max_memory_cached", "reset_peak_memory_stats", "set_per_process_memory_fraction"),
        *("get_per_process_memory_fraction", "_record_memory_history", "_dump_snapshot", "_snapshot"),
    ),
}


def _aliases(module: str, names: Sequence[str]) -> list[str]:
    return [f"{each}:{name}" for each in dict.fromkeys(("torch.cuda", module)) for name in names]


def _counterpart(name: str) -> Any:
    """What the target has in place of `torch.cuda.<name>`, or None. Some of `memory` is not at the top of a module."""
    module = target().module
    return getattr(module, name, None) or getattr(getattr(module, "memory", None), name, None)


def _call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Only a device can be a string or a `torch.device` here. Indices stay, and so does the index for the CPU."""
    if (function := _counterpart(name)) is None:
        raise Untranslatable(f"torch.cuda.{name}", "it has nothing like it; take the call out, or guard it")
    if (args or kwargs) and not target().is_cpu:
        args = tuple(map(_translate_name, args)) if name != "_dump_snapshot" else args  # that one takes a file's name
        kwargs = {key: _translate_name(value) if "device" in key else value for key, value in kwargs.items()}
    return function(*args, **kwargs)


def _translate_name(value: Any) -> Any:
    return value if isinstance(value, int) or not is_cuda(value) else torch.device(translate(value))


@patch("torch.cuda:is_available", aliases=_aliases("torch.cuda", _AVAILABILITY))
def availability(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Tell the program that CUDA is there, and libraries that choose a device themselves that it is not.

    Why: the program must take its CUDA branch, but torch.compile and Trainer break if they take theirs.
    """
    if not sees_cuda() or target().is_hidden():
        return original(*args, **kwargs)
    if original.__name__ == "is_bf16_supported":
        return _call("is_bf16_supported")  # a vendor's may take no arguments
    return _call(original.__name__, *args, **kwargs)


@patch("torch.cuda:manual_seed", aliases=_aliases("torch.cuda.random", _SEEDING))
def seeding(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Seed the target's generators.

    Why: without CUDA these calls do nothing, and say nothing. `torch.manual_seed` seeds the target by itself.
    """
    return _call(original.__name__, *args, **kwargs) if sees_cuda() else original(*args, **kwargs)


@patch(
    "torch.cuda:synchronize",
    aliases=[place for module, names in _FORWARDED.items() for place in _aliases(module, names)],
)
def cuda_functions(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Send device selection, streams, random states and memory figures to the target.

    Why: they call CUDA directly.
    """
    return _call(original.__name__, *args, **kwargs) if target() else original(*args, **kwargs)


@patch("torch.cuda:_exchange_device", aliases=["torch.cuda:_maybe_exchange_device"])
def exchange_device(original: Function, /, device: Any) -> Any:
    """Switch the target's current device.

    Why: this is what torch.compile makes of `with torch.cuda.device(...)`.
    """
    if not target() or device < 0:
        return original(device)
    previous = _call("current_device")
    _call("set_device", device)
    return previous


@patch("torch.cuda:get_device_capability")
def capability(original: Function, /, device: Any = None) -> Any:
    """Report the oldest compute capability with the target's dtypes: 8.0, or 7.0 without bfloat16.

    Why: programs choose their precision by it, and other devices have none.
    """
    if not target():
        return original(device)
    if target().has_compute_capability():
        return _call("get_device_capability", device)
    return (8, 0) if _call("is_bf16_supported") else (7, 0)


@patch("torch.cuda:get_device_properties")
def properties(original: Function, /, device: Any = None) -> Any:
    """Give the target's properties, with the fields of CUDA's that programs read.

    Why: they size batches by `total_memory`, and print `major` and `minor`. torch's compiler is not shown them,
    because it would take them for a GPU's.
    """
    if not sees_cuda():
        return original(device)
    return DeviceProperties(_call("get_device_properties", device), *torch.cuda.get_device_capability(device))


@patch("torch.cuda.nccl:version")
def nccl_version(original: Function, /) -> Any:
    """Report the oldest NCCL that has what the target's collectives have: bfloat16 and averages.

    Why: programs print it, and compare it with 2.10 before they choose bfloat16.
    """
    return (2, 10, 3) if sees_cuda() else original()


class DeviceProperties:
    def __init__(self, own: Any, major: int, minor: int) -> None:
        self._own, self.major, self.minor = own, major, minor
        self.multi_processor_count = getattr(own, "multi_processor_count", None) or getattr(own, target().core_count, 1)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_own"), name)

    def __repr__(self) -> str:
        return repr(self._own)


def _class_on_target(original: type) -> type:
    name = original.__name__

    def make(*args: Any, **kwargs: Any) -> Any:
        return _call(name, *args, **kwargs) if target() else original(*args, **kwargs)

    def recognizes(value: Any) -> bool:
        kind = _counterpart(name)
        return isinstance(value, (original, kind) if isinstance(kind, type) else original)

    return stand_in(f"torch.cuda.{name}", original, make, recognizes)


def _device_of(original: type) -> type:
    def make(obj: Any) -> Any:
        return torch.cuda.device(obj.device if obj.device.type == target().name else -1) if target() else original(obj)

    return stand_in("torch.cuda.device_of", original, make, lambda value: isinstance(value, original))


class _DefaultGenerators(Sequence[Any]):
    def __init__(self, original: Sequence[Any]) -> None:
        self._original = original

    def __len__(self) -> int:
        return int(_call("device_count")) if target() else len(self._original)

    def __getitem__(self, index: Any) -> Any:
        if not target() or target().is_cpu:
            return ([torch.default_generator] * len(self))[index] if target() else self._original[index]
        _call("init")
        return target().module.default_generators[index]


@setup("torch")
def cuda_classes() -> Iterator[None]:
    """Let `Stream`, `Event`, `device` and the like make, and recognise, the target's objects.

    Why: without CUDA they cannot be made.
    """
    classes = dict.fromkeys(("Stream", "Event", "device"), _class_on_target)
    yield from replacing(torch.cuda, {**classes, "device_of": _device_of, "default_generators": _DefaultGenerators})


@patch("torch.random:fork_rng")
def fork_rng(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Save and restore the accelerator's random state where CUDA's is asked for.

    Why: torch sees no CUDA device, and would save nothing.
    """
    if target() and not target().is_cpu and len(args) < 5 and kwargs.get("device_type", "cuda") == "cuda":
        kwargs["device_type"] = target().name
    return original(*args, **kwargs)
