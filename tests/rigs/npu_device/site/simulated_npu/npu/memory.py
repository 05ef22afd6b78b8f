"""The allocator keeps no cache, so what is reserved is what is allocated."""

import torch

from simulated_npu.npu.devices import get_device_properties, index_of


def memory_allocated(device=None):
    return torch.ops.simulated_npu.allocated(index_of(device))


def max_memory_allocated(device=None):
    return torch.ops.simulated_npu.peak(index_of(device))


def reset_peak_memory_stats(device=None):
    torch.ops.simulated_npu.reset_peak(index_of(device))


memory_reserved = memory_cached = memory_allocated
max_memory_reserved = max_memory_cached = max_memory_allocated
reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats


def reset_accumulated_memory_stats(device=None):
    index_of(device)


def memory_stats(device=None):
    figures = {"current": memory_allocated(device), "peak": max_memory_allocated(device)}
    kinds = ("active", "allocated", "reserved")
    return {f"{kind}_bytes.all.{name}": value for kind in kinds for name, value in figures.items()}


def memory_summary(device=None, abbreviated=False):
    return "\n".join(f"{name}: {value}" for name, value in memory_stats(device).items())


def mem_get_info(device=None):
    total = get_device_properties(device).total_memory
    return total - memory_allocated(device), total


def set_per_process_memory_fraction(fraction, device=None):
    index_of(device)


def empty_cache():
    pass
