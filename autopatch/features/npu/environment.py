"""Loaded just before torch or torch_npu, and so before the driver reads its variable."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from autopatch.engine.patch import patch, setup
from autopatch.features.cuda import visibility


@setup()
def visible_devices() -> Iterator[None]:
    """Copy `CUDA_VISIBLE_DEVICES` to `ASCEND_RT_VISIBLE_DEVICES`, unless that is set.

    Why: schedulers and launch scripts give each job its devices through it.
    """
    visibility.copy_to_ascend(os.environ.get(visibility.CUDA))
    yield
    visibility.copy_to_ascend(None)


@patch("os:putenv", "os:unsetenv")
def follow_visible_devices(original: Callable[..., Any], name: Any, /, *value: Any) -> Any:
    """Copy `CUDA_VISIBLE_DEVICES` again whenever the program changes it.

    Why: many scripts set it after they have imported torch.
    """
    result = original(name, *value)
    if os.fsdecode(name) == visibility.CUDA:
        visibility.copy_to_ascend(os.fsdecode(value[0]) if value else None)
    return result
