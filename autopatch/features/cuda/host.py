"""`torch.cuda`'s functions for the CPU. Work is never queued, so streams are always done; memory is the process's."""

import os
import platform
import resource
import sys
import threading
import time
from types import SimpleNamespace
from typing import Any

import torch

from autopatch.base import log
from autopatch.features.cuda.visibility import visible_count

_this_thread = threading.local()
_peak_when_reset = 0
_peak_seen = 0


def is_available() -> bool:
    return device_count() > 0


def device_count() -> int:
    """Every index names the same CPU, so there are as many as the launcher expects."""
    visible = visible_count()
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    return visible if visible is not None else int(ranks) if ranks.isdecimal() else 1


def current_device() -> int:
    return getattr(_this_thread, "device", 0)


def set_device(device: Any) -> None:
    index = device if isinstance(device, int) else torch.device(device).index
    if index is not None and index >= 0:
        _this_thread.device = index


class device:
    def __init__(self, device: Any) -> None:
        self._device = device

    def __enter__(self) -> None:
        self._previous = current_device()
        set_device(-1 if self._device is None else self._device)

    def __exit__(self, *exception: object) -> None:
        set_device(self._previous)


def _yes(*args: Any, **kwargs: Any) -> bool:
    return True


def _no() -> bool:
    return False


def _done(device: Any = None) -> None:
    """There is nothing to start, to wait for or to give back."""


is_initialized = is_bf16_supported = can_device_access_peer = _yes
is_current_stream_capturing = _no
init = synchronize = empty_cache = ipc_collect = reset_accumulated_memory_stats = _done


def get_device_name(device: Any = None) -> str:
    return f"CPU ({platform.machine()})"


def get_device_properties(device: Any = None) -> Any:
    return SimpleNamespace(name=get_device_name(), total_memory=mem_get_info()[1], multi_processor_count=os.cpu_count())


class Event:
    def __init__(self, enable_timing: bool = False, *args: Any, **kwargs: Any) -> None:
        self._is_timed = enable_timing
        self._time: float | None = None

    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        if self._time is None or end_event._time is None or not (self._is_timed and end_event._is_timed):
            raise RuntimeError("both events must be made with enable_timing=True, and recorded")
        return (end_event._time - self._time) * 1000

    def wait(self, stream: Any = None) -> None:
        """What came before has happened."""

    synchronize, query = wait, _yes


class Stream:
    def __init__(self, device: Any = None, priority: int = 0, **kwargs: Any) -> None:
        self.device, self.priority = torch.device("cpu"), priority

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def synchronize(self, other: Any = None) -> None:
        """What came before has happened."""

    wait_event, wait_stream, query = synchronize, synchronize, _yes

    def __enter__(self) -> "Stream":
        self._previous = current_stream()
        set_stream(self)
        return self

    def __exit__(self, *exception: object) -> None:
        set_stream(self._previous)


class stream:
    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        self._previous = current_stream()
        set_stream(self.stream or self._previous)

    def __exit__(self, *exception: object) -> None:
        set_stream(self._previous)


_DEFAULT_STREAM = Stream()


def default_stream(device: Any = None) -> Stream:
    return _DEFAULT_STREAM


def current_stream(device: Any = None) -> Stream:
    return getattr(_this_thread, "stream", _DEFAULT_STREAM)


def set_stream(stream: Stream) -> None:
    _this_thread.stream = stream


def manual_seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def seed() -> None:
    torch.default_generator.seed()


manual_seed_all, seed_all, initial_seed = manual_seed, seed, torch.initial_seed


def get_rng_state(device: Any = None) -> Any:
    return torch.get_rng_state()


def get_rng_state_all() -> list[Any]:
    return [get_rng_state() for _ in range(device_count())]


def set_rng_state(new_state: Any, device: Any = None) -> None:
    if new_state.shape == torch.get_rng_state().shape:
        torch.set_rng_state(new_state)
    else:
        log.warning("cpu: a GPU's random state does not fit the CPU's generator, which goes on from its own state")


def set_rng_state_all(new_states: Any) -> None:
    for state in new_states:
        set_rng_state(state)


def _peak_of_process() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def memory_allocated(device: Any = None) -> int:
    global _peak_seen
    try:
        with open("/proc/self/statm") as file:
            resident = int(file.read().split()[1]) * resource.getpagesize()
    except OSError:
        resident = _peak_of_process()
    _peak_seen = max(_peak_seen, resident)
    return resident


def max_memory_allocated(device: Any = None) -> int:
    """The system's own peak cannot be reset, so it counts only once it has grown again."""
    memory_allocated()
    peak = _peak_of_process()
    return max(_peak_seen, peak if peak > _peak_when_reset else 0)


def reset_peak_memory_stats(device: Any = None) -> None:
    global _peak_seen, _peak_when_reset
    _peak_seen, _peak_when_reset = 0, _peak_of_process()


memory_reserved = memory_cached = memory_allocated
max_memory_reserved = max_memory_cached = max_memory_allocated
reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats


def mem_get_info(device: Any = None) -> tuple[int, int]:
    total = os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()
    try:
        with open("/proc/meminfo") as file:
            return next(int(line.split()[1]) * 1024 for line in file if line.startswith("MemAvailable:")), total
    except (OSError, StopIteration):
        return total - memory_allocated(), total


def memory_stats(device: Any = None) -> dict[str, int]:
    figures = {"current": memory_allocated(), "peak": max_memory_allocated()}
    kinds = ("active_bytes", "allocated_bytes", "requested_bytes", "reserved_bytes")
    stats = {f"{kind}.all.{name}": figure for kind in kinds for name, figure in figures.items()}
    return stats | {"num_alloc_retries": 0, "num_ooms": 0}


def memory_summary(device: Any = None, abbreviated: bool = False) -> str:
    return f"This process holds {memory_allocated() >> 20} MiB of RAM; its peak is {max_memory_allocated() >> 20} MiB."


def set_per_process_memory_fraction(fraction: float, device: Any = None) -> None:
    log.warning("cpu: torch.cuda.set_per_process_memory_fraction does not limit the CPU's memory")
