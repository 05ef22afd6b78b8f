from typing import Any

import torch


class LARC:
    """Wraps an optimizer, and gives each tensor a learning rate in proportion to its norm over its gradient's.

    With `clip` that rate is a ceiling on the optimizer's own; without, a factor.
    """

    def __init__(self, optimizer: Any, trust_coefficient: float = 0.02, clip: bool = True, eps: float = 1e-8) -> None:
        self.optim, self.trust_coefficient, self.clip, self.eps = optimizer, trust_coefficient, clip, eps

    def __getattr__(self, name: str) -> Any:
        if name == "optim" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.optim, name)

    def __repr__(self) -> str:
        return repr(self.optim)

    @property
    def param_groups(self) -> Any:
        return self.optim.param_groups

    @param_groups.setter
    def param_groups(self, groups: Any) -> None:
        self.optim.param_groups = groups

    def step(self) -> None:
        """Weight decay is scaled with the gradient, so the optimizer must not add it again."""
        decays = [group.get("weight_decay", 0) for group in self.param_groups]
        try:
            for group, decay in zip(self.param_groups, decays, strict=True):
                group["weight_decay"] = 0
                for param in group["params"]:
                    if param.grad is not None:
                        self._rescale(param.detach(), param.grad.detach(), group["lr"], decay)
            self.optim.step()
        finally:
            for group, decay in zip(self.param_groups, decays, strict=True):
                group["weight_decay"] = decay

    def _rescale(self, weight: Any, gradient: Any, lr: float, decay: float) -> None:
        size, slope = weight.norm(), gradient.norm()
        rate = self.trust_coefficient * size / (slope + decay * size + self.eps)
        factor = (rate / lr).clamp(max=1) if self.clip else rate
        gradient.copy_(torch.where((size != 0) & (slope != 0), gradient.add(weight, alpha=decay) * factor, gradient))
