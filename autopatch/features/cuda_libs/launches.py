"""The error for a Triton kernel that cannot be launched, be triton the stand-in or the real one."""

from typing import Any


def cannot_launch(kernel: Any, reason: str) -> RuntimeError:
    while hasattr(kernel, "fn"):  # autotune, heuristics and jit each wrap the next
        kernel = kernel.fn
    return RuntimeError(
        f"autopatch cannot launch the Triton kernel {kernel.__module__}.{kernel.__qualname__}: {reason}; "
        "use the program's PyTorch fallback, or a build of triton for this device"
    )
