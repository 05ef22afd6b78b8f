"""`CUDA_VISIBLE_DEVICES`. Used before torch is imported, so it never imports torch."""

import os

CUDA = "CUDA_VISIBLE_DEVICES"
_ASCEND = "ASCEND_RT_VISIBLE_DEVICES"
_COPIED = "_AUTOPATCH_COPIED_DEVICES"  # tells a child that the Ascend variable is our copy, and not the user's choice


def _visible(value: str) -> list[str]:
    """CUDA stops at the first entry that is no device, so `-1` hides them all."""
    names = []
    for name in map(str.strip, value.split(",")):
        if not (name.isdecimal() or name.startswith(("GPU-", "MIG-"))):
            break
        names.append(name)
    return names


def visible_count() -> int | None:
    return len(_visible(os.environ[CUDA])) if CUDA in os.environ else None


def hides_every_npu() -> bool:
    return visible_count() == 0 and not _user_has_chosen()


def _user_has_chosen() -> bool:
    return os.environ.get(_ASCEND) != os.environ.get(_COPIED) and _ASCEND in os.environ


def copy_to_ascend(value: str | None) -> None:
    if _user_has_chosen():
        return
    for name in (_ASCEND, _COPIED):
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = ",".join(_visible(value))
