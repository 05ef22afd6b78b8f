import math
from typing import Any

import torch

from autopatch.devices.kernels.precision import widened

from .._arguments import refuse
from ._base import FusedOptimizer, Group, count_step, updating


class FusedNovoGrad(FusedOptimizer):
    """Momentum, divided by a running norm of each tensor's whole gradient.

    A group's `exp_avg_sq` holds those norms in two vectors: one for its float16 parameters, and one for the others.
    """

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        bias_correction: bool = True,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        reg_inside_moment: bool = False,
        grad_averaging: bool = True,
        norm_type: int = 2,
        init_zero: bool = False,
        set_grad_none: bool = True,
    ) -> None:
        refuse("FusedNovoGrad", amsgrad=amsgrad)
        defaults = {"lr": lr, "bias_correction": bias_correction, "betas": betas, "eps": eps}
        defaults |= {"weight_decay": weight_decay, "grad_averaging": grad_averaging}
        super().__init__(params, defaults | {"norm_type": norm_type, "init_zero": init_zero}, set_grad_none)
        self.moment_mode = int(not reg_inside_moment)

    def _update_all(self, work: list[tuple[Group, list[Any]]]) -> None:
        for group, params in work:
            first, second = count_step(group)
            running = group.setdefault("exp_avg_sq", [None, None])
            for index, is_half in enumerate((True, False)):
                alike = [each for each in params if (each.dtype == torch.float16) == is_half]
                running[index] = _running_norms(group, alike, running[index])
                for param, norm in zip(alike, running[index], strict=True):
                    self._update(group, param, first, norm / math.sqrt(second) + group["eps"])

    def _update(self, group: Group, param: Any, correction: float, divisor: Any) -> None:
        beta, decay = group["betas"][0], group["weight_decay"]
        with updating(param, *self._buffers(param, "exp_avg")) as (weight, mean):
            gradient = widened(param.grad)
            if not self.moment_mode:
                gradient = (gradient / divisor).add_(weight, alpha=decay)
            mean.mul_(beta).add_(gradient, alpha=1 - beta if group["grad_averaging"] else 1)
            direction = mean / correction
            if self.moment_mode:
                direction.div_(divisor).add_(weight, alpha=decay)
            weight.sub_(direction, alpha=float(group["lr"]))


def _running_norms(group: Group, params: list[Any], before: Any) -> Any:
    if group["norm_type"] not in (0, 2):
        raise ValueError(f"norm_type must be 2, or 0 for the largest magnitude, and is {group['norm_type']!r}")
    if before is not None and len(before) != len(params):
        raise RuntimeError("FusedNovoGrad needs gradients for the same parameters at every step")
    if not params:
        return torch.zeros(0)
    latest = torch.stack([widened(each.grad).norm(group["norm_type"] or math.inf) for each in params])
    if before is None:
        before = torch.zeros_like(latest) if group["init_zero"] else latest
    before, beta = before.to(latest), group["betas"][1]
    return latest.square().lerp(before.square(), beta).sqrt() if group["norm_type"] else latest.lerp(before, beta)
