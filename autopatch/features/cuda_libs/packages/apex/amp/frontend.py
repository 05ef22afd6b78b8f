from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from autopatch.base import log
from autopatch.compat.torch import FLOAT16_ON_CPU
from autopatch.features._shared.cuda.target import target

from ..parallel import DistributedDataParallel
from ._state import LossScaler, Properties, _amp_state, choose_properties
from ._stepping import Stepper
from .casts import prepare_model

_WRAPPERS = (DistributedDataParallel, torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel)


def initialize(
    models: Any,
    optimizers: Any = None,
    enabled: bool = True,
    opt_level: str = "O1",
    cast_model_type: Any = None,
    patch_torch_functions: bool | None = None,
    keep_batchnorm_fp32: bool | str | None = None,
    master_weights: bool | None = None,
    loss_scale: float | str | None = None,
    cast_model_outputs: Any = None,
    num_losses: int = 1,
    verbosity: int = 1,
    min_loss_scale: float | None = None,
    max_loss_scale: float = 2.0**24,
) -> Any:
    """Change one model or a list of them, and likewise the optimizers, in place. Returns what it was given."""
    given = models if optimizers is None else (models, optimizers)
    if not enabled:
        _amp_state.opt_properties, _amp_state.casts = Properties(enabled=False), False
        return given
    properties = choose_properties(
        opt_level,
        cast_model_type=cast_model_type,
        patch_torch_functions=patch_torch_functions,
        keep_batchnorm_fp32=keep_batchnorm_fp32,
        master_weights=master_weights,
        loss_scale=loss_scale,
    )
    models, optimizers = _listed(models), _listed(optimizers)
    _check(models, optimizers)
    _amp_state.device_type = next((each.device.type for model in models for each in model.parameters()), "cpu")
    if properties.patch_torch_functions or properties.cast_model_type == torch.float16:
        _amp_state.half = _half_type(_amp_state.device_type)
    if properties.cast_model_type == torch.float16:
        properties = replace(properties, cast_model_type=_amp_state.half)
    if properties.loss_scale == "dynamic":
        target().check_loss_scaling()

    _amp_state.opt_properties, _amp_state.verbosity = properties, verbosity
    _amp_state.casts = properties.patch_torch_functions
    _amp_state.loss_scalers = [
        LossScaler(properties.loss_scale, min_loss_scale, max_loss_scale) for _ in range(num_losses)
    ]
    for model in models:
        prepare_model(model, properties, cast_model_outputs)
    for optimizer in optimizers:
        optimizer._amp_stash = Stepper(optimizer, properties)
    return given


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _check(models: list[Any], optimizers: list[Any]) -> None:
    for model in models:
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"amp.initialize takes a module or a list of them, not a {type(model).__name__}")
        if isinstance(model, _WRAPPERS):
            raise RuntimeError(f"call amp.initialize before wrapping the model in {type(model).__name__}")
        if any(each.dtype == torch.float16 for each in model.parameters()):
            raise RuntimeError("amp.initialize casts the model itself; do not call .half() on it")
    for optimizer in optimizers:
        if not hasattr(optimizer, "param_groups"):
            raise TypeError(f"amp.initialize takes an optimizer or a list of them, not a {type(optimizer).__name__}")
        if hasattr(optimizer, "_amp_stash"):
            raise RuntimeError("amp.initialize has been given this optimizer before")


def _half_type(device_type: str) -> Any:
    if device_type != "cpu" or FLOAT16_ON_CPU:
        return torch.float16
    log.warning("cuda-libs: apex.amp computes in bfloat16, because this torch lacks float16 kernels for the CPU")
    return torch.bfloat16


@contextmanager
def scale_loss(
    loss: Any,
    optimizers: Any,
    loss_id: int = 0,
    model: Any = None,  # the real one reserves it, and does not use it either
    delay_unscale: bool = False,
    delay_overflow_check: bool = False,
) -> Iterator[Any]:
    """Yield the loss to call `backward` on. Afterwards unscale, and have the next step skipped after an overflow."""
    if (properties := _amp_state.opt_properties) is None:
        raise RuntimeError("call amp.initialize before amp.scale_loss")
    if not properties.enabled:
        yield loss
        return
    if not all(hasattr(each, "_amp_stash") for each in _listed(optimizers)):
        raise RuntimeError("amp.scale_loss got an optimizer that amp.initialize has not been given")
    steppers, scaler = [each._amp_stash for each in _listed(optimizers)], _amp_state.loss_scalers[loss_id]
    for stepper in steppers:
        stepper.before_backward()
    yield loss.float() * scaler.loss_scale()
    if delay_unscale:
        return
    for stepper in steppers:
        scaler.look_for_overflow(stepper.unscale(scaler.loss_scale()))
    if not delay_overflow_check and scaler.update_scale():
        for stepper in steppers:
            stepper.must_skip = True
        if _amp_state.verbosity:
            log.notice(f"apex.amp: a gradient overflowed, so the step is skipped; loss scale {scaler.loss_scale()}")


def master_params(optimizer: Any) -> Iterator[Any]:
    """The tensors that the optimizer updates, whose gradients are unscaled."""
    return (each for group in optimizer.param_groups for each in group["params"])


def state_dict(destination: Any = None) -> Any:
    destination = OrderedDict() if destination is None else destination
    for index, scaler in enumerate(_amp_state.loss_scalers):
        destination[f"loss_scaler{index}"] = {"loss_scale": scaler.loss_scale(), "unskipped": scaler._unskipped}
    return destination


def load_state_dict(state_dict: Any) -> None:
    if unexpected := [key for key in state_dict if not key.startswith("loss_scaler")]:
        raise RuntimeError(f"unexpected keys in amp's state_dict: {', '.join(unexpected)}")
    scalers = _amp_state.loss_scalers
    if len(state_dict) != len(scalers):
        log.warning(f"apex.amp: the state has {len(state_dict)} loss scalers, and num_losses is {len(scalers)}")
    for scaler, saved in zip(scalers, state_dict.values(), strict=False):
        scaler._loss_scale, scaler._unskipped = saved["loss_scale"], saved["unskipped"]
