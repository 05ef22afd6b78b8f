from typing import Any

from torch.optim.optimizer import required

from autopatch.devices.kernels.precision import widened

from .._arguments import refuse
from ._base import FusedOptimizer, Group, updating


class FusedSGD(FusedOptimizer):
    """Torch's SGD, with the choice of keeping weight decay out of the momentum."""

    def __init__(
        self,
        params: Any,
        lr: Any = required,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        wd_after_momentum: bool = False,
        materialize_master_grads: bool = True,
        set_grad_none: bool = False,
    ) -> None:
        refuse("FusedSGD", materialize_master_grads=not materialize_master_grads)
        defaults = {"lr": lr, "momentum": momentum, "dampening": dampening, "weight_decay": weight_decay}
        for name in ("lr", "momentum", "weight_decay"):
            if defaults[name] is not required and defaults[name] < 0:
                raise ValueError(f"{name} must not be negative, and is {defaults[name]}")
        if nesterov and (dampening or not momentum):
            raise ValueError("nesterov needs a momentum and no dampening")
        super().__init__(params, defaults | {"nesterov": nesterov}, set_grad_none)
        self.wd_after_momentum = wd_after_momentum

    def _update_all(self, work: list[tuple[Group, list[Any]]]) -> None:
        for group, params in work:
            for param in params:
                self._update(group, param)

    def _update(self, group: Group, param: Any) -> None:
        momentum, decay = group["momentum"], group["weight_decay"]
        dampening = group["dampening"] if "momentum_buffer" in self.state[param] else 0  # not of the first gradient
        with updating(param, *self._buffers(param, "momentum_buffer")) as (weight, velocity):
            direction = widened(param.grad)
            if decay and not self.wd_after_momentum:
                direction = direction.add(weight, alpha=decay)
            if momentum:
                velocity.mul_(momentum).add_(direction, alpha=1 - dampening)
                direction = direction.add(velocity, alpha=momentum) if group["nesterov"] else velocity
            if decay and self.wd_after_momentum:
                direction = direction.add(weight, alpha=decay)
            weight.sub_(direction, alpha=float(group["lr"]))
