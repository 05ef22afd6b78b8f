"""Mixed precision and the optimizers that go with it."""

from typing import Any

import torch

from autopatch.base import log
from autopatch.engine.patch import Function, patch
from autopatch.engine.wrapper import unpatched
from autopatch.features._shared.cuda.target import device_target, is_cuda, sees_cuda, target, translate_type

_REQUIRES = "torch>=2.4"  # where the functions take a device type
_FUSED_KERNELS = {"Adam": "_fused_adam_", "AdamW": "_fused_adamw_", "SGD": "_fused_sgd_", "Adagrad": "_fused_adagrad_"}


@patch("torch.amp.autocast_mode:autocast.__init__", requires=_REQUIRES)
def autocast(
    init: Function, self: Any, /, device_type: Any, dtype: Any = None, enabled: Any = True, *args: Any, **kwargs: Any
) -> Any:
    """Run CUDA's autocast regions on the target, in the dtype that CUDA would use.

    Why: without CUDA, torch turns them off and the program runs in another precision.
    """
    if isinstance(device_type, str) and is_cuda(device_type) and (kind := target().name):
        device_type = kind
        if dtype is None:  # the enclosing region's, else CUDA's default, which is not the CPU's
            dtype = torch.get_autocast_dtype(kind if torch.is_autocast_enabled(kind) else "cuda")
        if dtype == torch.float32:  # only CUDA accepts it, as a way to say "no casts"
            dtype, enabled = None, False
    return init(self, device_type, dtype, enabled, *args, **kwargs)


@patch(
    "torch:is_autocast_enabled",
    "torch:get_autocast_dtype",
    "torch:set_autocast_dtype",
    "torch:set_autocast_enabled",
    aliases=["torch:get_autocast_gpu_dtype", "torch:set_autocast_gpu_dtype"],
    requires=_REQUIRES,
)
def autocast_state(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Let the program read and set the target's autocast state as CUDA's.

    Why: attention layers cast their inputs to `get_autocast_gpu_dtype()` if `is_autocast_enabled()`.
    """
    named = args[0] if args and isinstance(args[0], str) else kwargs.get("device_type", "cuda")
    if not is_cuda(named) or not sees_cuda():
        return original(*args, **kwargs)
    name = original.__name__.replace("_gpu", "")
    if name == "get_autocast_dtype" and not torch.is_autocast_enabled(target().name):
        return unpatched(torch.get_autocast_dtype)("cuda")
    values = [each for each in (*args, *kwargs.values()) if not isinstance(each, str)]
    return getattr(torch, name)(target().name, *values)


@patch(
    "torch.amp.autocast_mode:custom_fwd",
    "torch.amp.autocast_mode:custom_bwd",
    aliases=["torch.amp:custom_fwd", "torch.amp:custom_bwd"],
    requires=_REQUIRES,
)
def custom_autocast(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Make `custom_fwd` and `custom_bwd` follow the target's autocast state.

    Why: they would watch CUDA's, and never cast.
    """
    if "device_type" in kwargs:
        kwargs["device_type"] = translate_type(kwargs["device_type"])
    return original(*args, **kwargs)


@patch("torch.amp.grad_scaler:GradScaler.__init__", requires=_REQUIRES)
def grad_scaler(initialize: Function, self: Any, /, device: Any = "cuda", *args: Any, **kwargs: Any) -> Any:
    """Scale gradients on the target.

    Why: without CUDA the scaler turns itself off, and float16 gradients underflow.
    """
    place = translate_type(device.type if isinstance(device, torch.device) and is_cuda(device) else device)
    result = initialize(self, place, *args, **kwargs)
    if place is not device and self.is_enabled():
        target().check_loss_scaling()
    return result


@patch("torch.optim:Adam.__init__", aliases=[f"torch.optim:{name}.__init__" for name in _FUSED_KERNELS])
def fused_optimizer(initialize: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Use an optimizer's ordinary kernels where the target has no fused or capturable ones. The results are the same.

    Why: the device would run a missing kernel on the CPU, copying every parameter there and back.
    """
    if kwargs.get("fused") and (accelerator := device_target()):
        kernel = next(_FUSED_KERNELS[kind.__name__] for kind in type(self).__mro__ if kind.__name__ in _FUSED_KERNELS)
        if not torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{kernel}", accelerator.dispatch_key):
            log.info(f"{accelerator.name}: there is no {kernel} kernel, so {type(self).__name__} runs unfused")
            kwargs["fused"] = None
    if kwargs.get("capturable") and target().is_cpu:
        kwargs["capturable"] = False
    return initialize(self, *args, **kwargs)
