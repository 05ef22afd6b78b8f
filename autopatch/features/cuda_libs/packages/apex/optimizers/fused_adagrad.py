from typing import Any

from autopatch.devices.kernels.precision import widened

from ._base import FusedOptimizer, Group, updating


class FusedAdagrad(FusedOptimizer):
    """Adagrad. With `adagrad_w_mode`, weight decay stays out of the sum of squares."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-2,
        eps: float = 1e-10,
        weight_decay: float = 0.0,
        set_grad_none: bool = True,
        adagrad_w_mode: bool = False,
    ) -> None:
        super().__init__(params, {"lr": lr, "eps": eps, "weight_decay": weight_decay}, set_grad_none)
        self.adagrad_w_mode = int(adagrad_w_mode)

    def _update_all(self, work: list[tuple[Group, list[Any]]]) -> None:
        for group, params in work:
            inside, outside = (0, group["weight_decay"]) if self.adagrad_w_mode else (group["weight_decay"], 0)
            for param in params:
                with updating(param, *self._buffers(param, "sum")) as (weight, squares):
                    gradient = widened(param.grad).add(weight, alpha=inside)
                    squares.addcmul_(gradient, gradient)
                    direction = gradient.div_(squares.sqrt().add_(group["eps"])).add_(weight, alpha=outside)
                    weight.sub_(direction, alpha=float(group["lr"]))
