"""`torch.cuda` for the CPU. Work is never queued, so streams are always done; memory is the process's."""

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
from autopatch.devices.cuda import visible_count


def _yes(*args: Any, **kwargs: Any) -> bool:
    return True


def _done(self: object, /, *args: Any, **kwargs: Any) -> None:
    """There is nothing to start, to wait for or to give back."""


class Event:
    wait = synchronize = _done
    query = _yes

    def __init__(self, enable_timing: bool = False, *args: Any, **kwargs: Any) -> None:
        self._is_timed = enable_timing
        self._time: float | None = None

    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        if self._time is None or end_event._time is None or not (self._is_timed and end_event._is_timed):
            raise RuntimeError("both events must be made with enable_timing=True, and recorded")
        return (end_event._time - self._time) * 1000


class StreamContext:
    def __init__(self, stream: "Stream | None") -> None:
        self.stream = stream

    def __enter__(self) -> None:
        self._previous, _current.stream = _current.stream, self.stream or _current.stream

    def __exit__(self, *exception: object) -> None:
        _current.stream = self._previous


class Stream:
    wait_event = wait_stream = synchronize = _done
    query = _yes

    def __init__(self, device: Any = None, priority: int = 0, **kwargs: Any) -> None:
        self.device, self.priority = torch.device("cpu"), priority

    def __enter__(self) -> "Stream":
        self._previous, _current.stream = _current.stream, self
        return self

    def __exit__(self, *exception: object) -> None:
        _current.stream = self._previous

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event


class DeviceContext:
    def __init__(self, device: Any) -> None:
        self._device = device

    def __enter__(self) -> None:
        self._previous = _current.device
        Runtime.set_device(-1 if self._device is None else self._device)

    def __exit__(self, *exception: object) -> None:
        _current.device = self._previous


class _Current(threading.local):
    """Each thread has its own device and stream, and starts with these."""

    device = 0
    stream = Stream()


_current = _Current()


class Runtime:
    """Has the names that the module `torch.cuda` has."""

    Event, Stream, stream, device = Event, Stream, StreamContext, DeviceContext
    is_initialized = is_bf16_supported = can_device_access_peer = _yes
    init = synchronize = empty_cache = ipc_collect = reset_accumulated_memory_stats = _done
    _peak_seen = _peak_when_reset = 0

    def is_available(self) -> bool:
        return self.device_count() > 0

    def device_count(self) -> int:
        """Every index names the same CPU, so there are as many as the launcher expects."""
        visible = visible_count()
        ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
        return visible if visible is not None else int(ranks) if ranks.isdecimal() else 1

    def current_device(self) -> int:
        return _current.device

    @staticmethod
    def set_device(device: Any) -> None:
        index = device if isinstance(device, int) else torch.device(device).index
        if index is not None and index >= 0:
            _current.device = index

    def get_device_name(self, device: Any = None) -> str:
        return f"CPU ({platform.machine()})"

    def get_device_properties(self, device: Any = None) -> Any:
        total = self.mem_get_info()[1]
        return SimpleNamespace(name=self.get_device_name(), total_memory=total, multi_processor_count=os.cpu_count())

    def default_stream(self, device: Any = None) -> Any:
        return _Current.stream

    def current_stream(self, device: Any = None) -> Any:
        return _current.stream

    def set_stream(self, stream: Any) -> None:
        _current.stream = stream

    def is_current_stream_capturing(self) -> bool:
        return False

    def manual_seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(int(seed))

    def seed(self) -> None:
        torch.default_generator.seed()

    manual_seed_all, seed_all, initial_seed = manual_seed, seed, staticmethod(torch.initial_seed)

    def get_rng_state(self, device: Any = None) -> Any:
        return torch.get_rng_state()

    def get_rng_state_all(self) -> list[Any]:
        return [self.get_rng_state() for _ in range(self.device_count())]

    def set_rng_state(self, new_state: Any, device: Any = None) -> None:
        if new_state.shape == torch.get_rng_state().shape:
            torch.set_rng_state(new_state)
        else:
            log.warning("cpu: a GPU's random state does not fit the CPU's generator, which goes on from its own state")

    def set_rng_state_all(self, new_states: Any) -> None:
        for state in new_states:
            self.set_rng_state(state)

    def memory_allocated(self, device: Any = None) -> int:
        try:
            with open("/proc/self/statm") as file:
                resident = int(file.read().split()[1]) * resource.getpagesize()
        except OSError:
            resident = _peak_of_process()
        self._peak_seen = max(self._peak_seen, resident)
        return resident

    def max_memory_allocated(self, device: Any = None) -> int:
        """The system's own peak cannot be reset, so it counts only once it has grown again."""
        self.memory_allocated()
        peak = _peak_of_process()
        return max(self._peak_seen, peak if peak > self._peak_when_reset else 0)

    def reset_peak_memory_stats(self, device: Any = None) -> None:
        self._peak_seen, self._peak_when_reset = 0, _peak_of_process()

    memory_reserved = memory_cached = memory_allocated
    max_memory_reserved = max_memory_cached = max_memory_allocated
    reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats

    def mem_get_info(self, device: Any = None) -> tuple[int, int]:
        total = os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()
        try:
            with open("/proc/meminfo") as file:
                return next(int(line.split()[1]) * 1024 for line in file if line.startswith("MemAvailable:")), total
        except (OSError, StopIteration):
            return total - self.memory_allocated(), total

    def memory_stats(self, device: Any = None) -> dict[str, int]:
        figures = {"current": self.memory_allocated(), "peak": self.max_memory_allocated()}
        kinds = ("active_bytes", "allocated_bytes", "requested_bytes", "reserved_bytes")
        stats = {f"{kind}.all.{name}": figure for kind in kinds for name, figure in figures.items()}
        return stats | {"num_alloc_retries": 0, "num_ooms": 0}

    def memory_summary(self, device: Any = None, abbreviated: bool = False) -> str:
        held, peak = self.memory_allocated() >> 20, self.max_memory_allocated() >> 20
        return f"This process holds {held} MiB of RAM; its peak is {peak} MiB."

    def set_per_process_memory_fraction(self, fraction: float, device: Any = None) -> None:
        log.warning("cpu: torch.cuda.set_per_process_memory_fraction does not limit the CPU's memory")


def _peak_of_process() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
