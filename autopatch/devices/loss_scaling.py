"""GradScaler's two kernels, from operators that every device has."""

from typing import Any

import torch


def unscale(gradients: list[Any], found_inf: Any, inverse_scale: Any) -> None:
    """Multiply the gradients in place, and set `found_inf` if one of them is not finite."""
    for gradient in gradients:
        found_inf.masked_fill_(~gradient.isfinite().all(), 1.0)
        gradient.mul_(inverse_scale.reshape(()))


def update_scale(scale: Any, good_steps: Any, found_inf: Any, growth: float, backoff: float, interval: int) -> Any:
    """Shrink the scale after an overflow, and grow it after `interval` steps without one."""
    steps = 0 if found_inf.item() else int(good_steps.item()) + 1
    if not steps:
        scale.mul_(backoff)
    elif steps == interval and scale.item() * growth <= torch.finfo(torch.float32).max:
        scale.mul_(growth)
    good_steps.fill_(0 if steps == interval else steps)
    return scale
