from typing import Any

import torch

from autopatch.devices.kernels.precision import widened

from .._arguments import refuse
from ._base import FusedOptimizer, Group, adam_direction, count_step, updating


class FusedLAMB(FusedOptimizer):
    """Adam on gradients that are clipped together, with each tensor's update scaled to that tensor's norm."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        bias_correction: bool = True,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0.01,
        amsgrad: bool = False,
        adam_w_mode: bool = True,
        grad_averaging: bool = True,
        set_grad_none: bool = True,
        max_grad_norm: float = 1.0,
        use_nvlamb: bool = False,
    ) -> None:
        refuse("FusedLAMB", amsgrad=amsgrad)
        defaults = {"lr": lr, "bias_correction": bias_correction, "betas": betas, "eps": eps}
        defaults |= {"weight_decay": weight_decay, "grad_averaging": grad_averaging, "max_grad_norm": max_grad_norm}
        super().__init__(params, defaults, set_grad_none)
        self.adam_w_mode, self.use_nvlamb = int(adam_w_mode), use_nvlamb

    def _update_all(self, work: list[tuple[Group, list[Any]]]) -> None:
        norms = [widened(each.grad).norm() for _, params in work for each in params]
        total = torch.stack([each.to(norms[0]) for each in norms]).norm() if norms else torch.zeros(())
        excess = (total / self.defaults["max_grad_norm"]).clamp(min=1)
        for group, params in work:
            corrections = count_step(group)
            for param in params:
                with updating(param, *self._buffers(param, "exp_avg", "exp_avg_sq")) as (weight, *moments):
                    gradient = widened(param.grad) / excess.to(param.device)
                    direction = adam_direction(group, weight, gradient, moments, corrections, bool(self.adam_w_mode))
                    if self.use_nvlamb or group["weight_decay"]:
                        direction.mul_(_trust_ratio(weight.norm(), direction.norm()))
                    weight.sub_(direction, alpha=float(group["lr"]))


def _trust_ratio(weight_norm: Any, update_norm: Any) -> Any:
    return torch.where((weight_norm > 0) & (update_norm > 0), weight_norm / update_norm, 1.0)
