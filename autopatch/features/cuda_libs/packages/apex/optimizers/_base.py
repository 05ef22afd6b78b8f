"""What the fused optimizers share. Like their kernels, they compute in float32 whatever a parameter's type."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from autopatch.devices.kernels.precision import widened

Group = dict[str, Any]


class FusedOptimizer(torch.optim.Optimizer):
    def __init__(self, params: Any, defaults: Group, set_grad_none: bool) -> None:
        super().__init__(params, defaults)
        self.set_grad_none = set_grad_none

    def __getstate__(self) -> dict[str, Any]:
        """Torch's would drop the options that are not a group's, such as `adam_w_mode`."""
        options = {name: value for name, value in vars(self).items() if not (name.startswith("_") or callable(value))}
        return options | dict(super().__getstate__())

    def zero_grad(self, set_to_none: bool | None = None) -> None:
        super().zero_grad(self.set_grad_none if set_to_none is None else set_to_none)

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        work = [(group, [each for each in group["params"] if each.grad is not None]) for group in self.param_groups]
        if any(each.grad.is_sparse for _, params in work for each in params):
            raise RuntimeError(f"{type(self).__name__} takes no sparse gradients")
        with torch.no_grad():
            self._update_all(work)
        return loss

    def _update_all(self, work: list[tuple[Group, list[Any]]]) -> None:
        """`work` has each group, with those of its parameters that have a gradient."""
        raise NotImplementedError

    def _buffers(self, param: Any, *names: str, dtype: Any = None) -> list[Any]:
        """A parameter's state, which starts as zeros."""
        state = self.state[param]
        for name in names:
            if name not in state:
                state[name] = torch.zeros_like(param, dtype=dtype)
        return [state[name] for name in names]


def wide_type(tensor: Any) -> Any:
    return torch.promote_types(tensor.dtype, torch.float32)


@contextmanager
def updating(*tensors: Any) -> Iterator[list[Any]]:
    """Versions of at least 32 bits, to be changed in place. Those that had to be copies are written back."""
    versions = [widened(each) for each in tensors]
    yield versions
    for tensor, version in zip(tensors, versions, strict=True):
        if version is not tensor:
            tensor.copy_(version)


def count_step(group: Group) -> tuple[float, float]:
    """Count a step, and give the bias corrections of both moments. apex counts for a group, not for a parameter."""
    group["step"] = step = int(group.get("step", 0)) + 1
    first, second = group["betas"]
    return (1 - first**step, 1 - second**step) if group["bias_correction"] else (1.0, 1.0)


def adam_direction(
    group: Group, weight: Any, gradient: Any, moments: list[Any], corrections: tuple[float, float], decoupled: bool
) -> Any:
    """Advance both moments, and give the update for a learning rate of 1."""
    (mean, square), (first, second), decay = moments, group["betas"], group["weight_decay"]
    if decay and not decoupled:
        gradient = gradient.add(weight, alpha=decay)
    mean.mul_(first).add_(gradient, alpha=1 - first if group.get("grad_averaging", True) else 1)
    square.mul_(second).addcmul_(gradient, gradient, value=1 - second)
    direction = (mean / corrections[0]).div_((square / corrections[1]).sqrt_().add_(group["eps"]))
    return direction.add_(weight, alpha=decay) if decay and decoupled else direction
