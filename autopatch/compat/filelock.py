"""Where a lock keeps the descriptor that says that it is held."""

from typing import Any


def descriptor_of(lock: Any) -> int | None:
    descriptor: int | None = lock._context.lock_file_fd if hasattr(lock, "_context") else lock._lock_file_fd
    return descriptor


def set_descriptor(lock: Any, descriptor: int | None) -> None:
    if hasattr(lock, "_mark_descriptor_owned"):  # it then also closes the descriptor in a forked child
        lock._mark_descriptor_released() if descriptor is None else lock._mark_descriptor_owned(descriptor)
    elif hasattr(lock, "_context"):
        lock._context.lock_file_fd = descriptor
    else:
        lock._lock_file_fd = descriptor
