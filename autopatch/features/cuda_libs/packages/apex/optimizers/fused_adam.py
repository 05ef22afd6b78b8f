from typing import Any

from autopatch.devices.kernels.precision import widened

from .._arguments import refuse
from ._base import FusedOptimizer, Group, adam_direction, count_step, updating, wide_type

_MOMENTS = ("exp_avg", "exp_avg_sq")


class FusedAdam(FusedOptimizer):
    """AdamW, or Adam with `adam_w_mode=False`. The moments are float32 also for a 16-bit parameter."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        bias_correction: bool = True,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        adam_w_mode: bool = True,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        set_grad_none: bool = True,
        capturable: bool = False,
        master_weights: bool = False,
    ) -> None:
        refuse("FusedAdam", amsgrad=amsgrad, capturable=capturable, master_weights=master_weights)
        defaults = {"lr": lr, "bias_correction": bias_correction, "betas": betas, "eps": eps}
        super().__init__(params, defaults | {"weight_decay": weight_decay}, set_grad_none)
        self.adam_w_mode = int(adam_w_mode)

    def step(
        self,
        closure: Any = None,
        grads: Any = None,
        output_params: Any = None,
        scale: Any = None,
        grad_norms: Any = None,
    ) -> Any:
        retired = {"grads": grads, "output_params": output_params, "scale": scale, "grad_norms": grad_norms}
        refuse("FusedAdam.step", **{name: value is not None for name, value in retired.items()})
        return super().step(closure)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Torch's would round the moments to the parameter's type, in which small ones vanish."""
        super().load_state_dict(state_dict)
        for group, saved_group in zip(self.param_groups, state_dict["param_groups"], strict=True):
            for param, key in zip(group["params"], saved_group["params"], strict=True):
                saved = state_dict["state"].get(key)
                if saved and param.dtype != wide_type(param):
                    self.state[param] |= {name: saved[name].to(param.device, wide_type(param)) for name in _MOMENTS}

    def _update_all(self, work: list[tuple[Group, list[Any]]]) -> None:
        for group, params in work:
            corrections = count_step(group)
            for param in params:
                with updating(param, *self._buffers(param, *_MOMENTS, dtype=wide_type(param))) as (weight, *moments):
                    gradient = widened(param.grad)
                    direction = adam_direction(group, weight, gradient, moments, corrections, bool(self.adam_w_mode))
                    weight.sub_(direction, alpha=float(group["lr"]))
