"""Operators that the fallback to the CPU lacks or gets wrong."""

import torch

_LIBRARY = torch.library.Library("aten", "IMPL")


def register():
    for kernel in (
        convolution_overrideable,
        convolution_backward_overrideable,
        native_batch_norm,
        _has_compatible_shallow_copy_type,
    ):
        _LIBRARY.impl(kernel.__name__, kernel, "PrivateUse1")


def _moved(device, *tensors):
    return tuple(None if each is None else each.to(device) for each in tensors)


def convolution_overrideable(x, weight, bias, *options):
    return torch.convolution(*_moved("cpu", x, weight, bias), *options).to(x.device)


def convolution_backward_overrideable(grad, x, weight, *options):
    grads = torch.ops.aten.convolution_backward(*_moved("cpu", grad, x, weight), [grad.shape[1]], *options)
    return _moved(x.device, *grads)


def native_batch_norm(x, weight, bias, mean, variance, *options):
    """It changes the running statistics without declaring so, and the fallback would drop the change."""
    statistics = _moved("cpu", mean, variance)
    results = torch.native_batch_norm(*_moved("cpu", x, weight, bias), *statistics, *options)
    if mean is not None:
        mean.data.copy_(statistics[0])
        variance.data.copy_(statistics[1])
    return _moved(x.device, *results)


def _has_compatible_shallow_copy_type(one, other):
    """Without it `Module.to("npu")` replaces Parameters, which unties tied weights."""
    return one.layout == other.layout and not (one.is_meta or other.is_meta)
