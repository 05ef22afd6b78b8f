"""Mixed precision and the optimizers that go with it."""

from typing import Any

import torch

from autopatch.base import log
from autopatch.compat import torch as compat
from autopatch.devices import loss_scaling
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.target import is_cuda, sees_cuda, target, translate_type

_NO_FLOAT16 = "cpu: autocast computes in bfloat16, because this torch lacks float16 kernels for the CPU"
_ASK_FOR_CUDA = ("torch.nn.modules.activation", "torch.nn.modules.transformer", "torch.nn.parallel.parallel_apply")
_STATE = ("is_autocast_enabled", "set_autocast_enabled", "get_autocast_dtype", "set_autocast_dtype")
_FUSED_KERNELS = {"Adam": "_fused_adam_", "AdamW": "_fused_adamw_", "SGD": "_fused_sgd_", "Adagrad": "_fused_adagrad_"}


@patch("torch.amp.autocast_mode:autocast.__init__")
def autocast(
    init: Function, self: Any, /, device_type: Any, dtype: Any = None, enabled: Any = True, *args: Any, **kwargs: Any
) -> Any:
    """Run CUDA's autocast regions on the target, in the dtype that CUDA would use.

    Why: without CUDA, torch turns them off and the program runs in another precision.
    """
    # accelerate names the device that it has chosen for the program's "GPU".
    means_gpu = device_type == "cpu" == target().name and dtype == torch.float16 and not sees_cuda()
    if isinstance(device_type, str) and (means_gpu or is_cuda(device_type)) and (kind := target().name):
        device_type = kind
        dtype = dtype or _autocast_dtype(kind)
        if dtype == torch.float32:  # only CUDA accepts it, as a way to say "no casts"
            dtype, enabled = None, False
        elif dtype == torch.float16 and kind == "cpu" and not compat.FLOAT16_ON_CPU:
            dtype = torch.bfloat16
            if enabled:
                log.warning(_NO_FLOAT16)
    return init(self, device_type, dtype, enabled, *args, **kwargs)


def _autocast_dtype(kind: str) -> Any:
    """That of the enclosing region, else CUDA's default, which is not the CPU's."""
    is_enabled = compat.autocast_function("is_autocast_enabled", kind)()
    return compat.autocast_function("get_autocast_dtype", kind if is_enabled else "cuda")()


@patch(
    "torch:is_autocast_enabled",
    aliases=[f"torch:{name}" for name in (*_STATE, "get_autocast_gpu_dtype", "set_autocast_gpu_dtype")],
)
def autocast_state(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Let the program read and set the target's autocast state as CUDA's.

    Why: attention layers cast their inputs to `get_autocast_gpu_dtype()` if `is_autocast_enabled()`. torch's own ask it
    before they take a fast path that does not cast, and DataParallel to hand it on to its threads.
    """
    named = args[0] if args and isinstance(args[0], str) else kwargs.get("device_type", "cuda")
    if not is_cuda(named) or not sees_cuda(also=(*_ASK_FOR_CUDA, *target().reads_cuda_autocast)):
        return original(*args, **kwargs)
    name = original.__name__.replace("_gpu", "")
    if name == "get_autocast_dtype":
        return _autocast_dtype(target().name)
    values = [each for each in (*args, *kwargs.values()) if not isinstance(each, str)]
    return compat.autocast_function(name, target().name)(*values)


@patch(
    "torch.amp.autocast_mode:custom_fwd",
    "torch.amp.autocast_mode:custom_bwd",
    aliases=["torch.amp:custom_fwd", "torch.amp:custom_bwd"],
    unless=compat.AUTOCAST_BY_DEVICE.unmet,
)
def custom_autocast(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Make `custom_fwd` and `custom_bwd` follow the target's autocast state.

    Why: they would watch CUDA's, and never cast.
    """
    if "device_type" in kwargs:
        kwargs["device_type"] = translate_type(kwargs["device_type"])
    return original(*args, **kwargs)


@patch("torch.amp.grad_scaler:GradScaler.__init__", unless=compat.SCALING_ON_ANY_DEVICE.unmet)
def grad_scaler(initialize: Function, self: Any, /, device: Any = "cuda", *args: Any, **kwargs: Any) -> Any:
    """Scale gradients on the target.

    Why: without CUDA the scaler turns itself off, and float16 gradients underflow.
    """
    place = translate_type(device.type if isinstance(device, torch.device) and is_cuda(device) else device)
    result = initialize(self, place, *args, **kwargs)
    if place is not device and self.is_enabled():
        target().check_loss_scaling()
    return result


@patch(
    "torch:_amp_foreach_non_finite_check_and_unscale_",
    "torch:_amp_update_scale_",
    unless=compat.SCALING_ON_ANY_DEVICE.met,
)
def loss_scaling_kernels(kernel: Function, /, *args: Any) -> Any:
    """Compute GradScaler's two steps from ordinary operators, where the target has no kernel for them.

    Why: older versions of torch have them for CUDA alone.
    """
    name, accelerator = kernel.__name__, target()
    if accelerator and name == "_amp_update_scale_":
        accelerator.check_loss_scaling()
    if args[1].device.type != accelerator.name or _has_kernel(name):
        return kernel(*args)
    return (loss_scaling.update_scale if name == "_amp_update_scale_" else loss_scaling.unscale)(*args)


def _has_kernel(name: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", target().dispatch_key))


@patch("torch.optim:Adam.__init__", aliases=[f"torch.optim:{name}.__init__" for name in _FUSED_KERNELS])
def fused_optimizer(initialize: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Use an optimizer's ordinary kernels where the target has no fused or capturable ones. The results are the same.

    Why: the device would run a missing kernel on the CPU, copying every parameter there and back.
    """
    if kwargs.get("fused") and (accelerator := target()):
        kernel = next(_FUSED_KERNELS[kind.__name__] for kind in type(self).__mro__ if kind.__name__ in _FUSED_KERNELS)
        if not _has_kernel(kernel):
            log.info(f"{accelerator.name}: there is no {kernel} kernel, so {type(self).__name__} runs unfused")
            kwargs["fused"] = None
    if kwargs.get("capturable") and target().is_cpu:
        kwargs["capturable"] = False
    return initialize(self, *args, **kwargs)
