"""What amp adds to an optimizer: unscaled gradients, float32 master weights, and a step that can be skipped."""

from functools import wraps
from types import MethodType
from typing import Any

import torch

from .._arguments import refuse
from ._state import Properties

_HALVES = (torch.float16, torch.bfloat16)


class Stepper:
    def __init__(self, optimizer: Any, properties: Properties) -> None:
        self.must_skip = False
        self._optimizer, self._properties = optimizer, properties
        self._params: dict[Any, Any] = {}  # for each master weight, the model's parameter
        self._unfilled: list[Any] = []  # master weights that have yet to get their values
        self._earlier: dict[Any, Any] | None = None  # the unscaled gradients, while scaled ones take their place
        self._make_masters()
        if properties.cast_model_type and optimizer.state:
            optimizer.load_state_dict(optimizer.state_dict())  # casts the state as the parameters have been
        self._surround("step", self._step)
        self._surround("zero_grad", self._zero_grad)

    def _surround(self, name: str, replacement: Any) -> None:
        """With a bound method, which torch's schedulers expect, and which keeps the marks that they have left."""
        original = getattr(self._optimizer, name)
        method = wraps(original)(lambda _, *args, **kwargs: replacement(original, *args, **kwargs))
        setattr(self._optimizer, name, MethodType(method, self._optimizer))

    def _make_masters(self) -> None:
        """Put a float32 tensor in the place of each 16-bit parameter, so that a loaded state stays float32 too."""
        if not self._properties.master_weights:
            return
        state = self._optimizer.state
        for group in self._optimizer.param_groups:
            for index, param in enumerate(group["params"]):
                if param.dtype in _HALVES and param.requires_grad:
                    group["params"][index] = master = param.detach().float().requires_grad_()
                    self._params[master] = param
                    self._unfilled.append(master)
                    if param in state:
                        state[master] = state.pop(param)

    def _fill_masters(self) -> None:
        """Not before the first pass: a checkpoint is loaded, or rank 0's weights are copied, after `initialize`."""
        self._make_masters()
        while self._unfilled:
            master = self._unfilled.pop()
            master.detach().copy_(self._params[master].detach())

    def _pairs(self) -> list[tuple[Any, Any]]:
        """Each tensor that the optimizer updates, with the model's parameter, which may be the same."""
        return [
            (each, self._params.get(each, each)) for group in self._optimizer.param_groups for each in group["params"]
        ]

    def before_backward(self) -> None:
        if self._earlier is not None:  # the last pass has delayed its unscaling, and this one adds to it
            return
        self._fill_masters()
        self._earlier = {}
        for master, param in self._pairs():
            if (gradient := master.grad) is not None:
                # A view may be of DDP's bucket, which the pass is about to overwrite.
                self._earlier[master] = gradient.clone() if gradient._is_view() else gradient
            master.grad = param.grad = None

    def unscale(self, scale: float) -> list[Any]:
        """Add this pass's gradients to the earlier ones. Returns the sums that have changed."""
        earlier, self._earlier, changed = self._earlier or {}, None, []
        for master, param in self._pairs():
            if param.grad is None:
                master.grad = earlier.get(master)
                continue
            master.grad = param.grad.to(master.dtype).mul_(1 / scale)
            if master in earlier:
                master.grad += earlier[master]
            changed.append(master.grad)
        return changed

    def _step(self, step: Any, closure: Any = None, **options: Any) -> Any:
        if self._earlier is not None:
            raise RuntimeError("the gradients are still scaled: the last scale_loss of a step must not delay_unscale")
        if closure is not None:
            # Its backward pass would come after the decision to skip.
            is_plain = not self._properties.master_weights and self._properties.loss_scale != "dynamic"
            refuse("step under amp, with master weights or a dynamic loss scale", closure=not is_plain)
            options["closure"] = closure
        self._fill_masters()
        skips, self.must_skip = self.must_skip, False
        result = None if skips else step(**options)
        for master, param in self._params.items():
            param.detach().copy_(master.detach())
            master.grad = None  # which `model.zero_grad()` does not reach
        return result

    def _zero_grad(self, zero_grad: Any, *args: Any, **kwargs: Any) -> None:
        zero_grad(*args, **kwargs)
        self._earlier = None
        for param in self._params.values():
            param.grad = None
