"""CUDA itself: whether this machine has a GPU, and which devices `CUDA_VISIBLE_DEVICES` leaves."""

import os
import sys
from functools import cache

VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"


@cache
def has_gpu() -> bool:
    """Counting devices goes through NVML, which neither starts CUDA nor spoils a later fork.

    The first answer is kept, because `device_count` may count another device later on.
    """
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda is not None and bool(cuda.device_count())


def parse_visible(value: str) -> list[str]:
    """CUDA stops at the first entry that is no device, so `-1` hides them all."""
    names = []
    for name in map(str.strip, value.split(",")):
        if not (name.isdecimal() or name.startswith(("GPU-", "MIG-"))):
            break
        names.append(name)
    return names


def asks_for_no_device() -> bool:
    """A value such as `all` or `[0,1]` hides every device too, but by mistake."""
    value = os.environ.get(VISIBLE_DEVICES)
    return value is not None and value.strip() in ("", "-1")


def visible_count() -> int | None:
    return len(parse_visible(os.environ[VISIBLE_DEVICES])) if VISIBLE_DEVICES in os.environ else None
