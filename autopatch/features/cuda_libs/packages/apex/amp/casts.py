"""Casts at the borders of models and of functions."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import fields, is_dataclass
from functools import partial, reduce, update_wrapper, wraps
from typing import Any

import torch
from torch.utils._pytree import tree_flatten

from ._state import Properties, _amp_state

Function = Callable[..., Any]


def cast(value: Any, dtype: Any) -> Any:
    """Cast the floating-point tensors in a value, however they are nested."""
    if torch.is_tensor(value):
        return value.to(dtype) if value.is_floating_point() else value
    if isinstance(value, list | tuple):
        items = [cast(each, dtype) for each in value]
        return getattr(value, "_make", type(value))(items)  # a named tuple has `_make`
    if isinstance(value, Mapping):
        result: Any = copy(value)
        for key, each in value.items():
            result[key] = cast(each, dtype)
        return result
    if is_dataclass(value) and not isinstance(value, type):
        result = copy(value)
        for each in fields(value):
            object.__setattr__(result, each.name, cast(getattr(value, each.name), dtype))
        return result
    return value


def prepare_model(model: Any, properties: Properties, output_type: Any) -> None:
    if dtype := properties.cast_model_type or None:
        for module in model.modules():
            is_batch_norm = isinstance(module, torch.nn.modules.batchnorm._BatchNorm)
            if not (properties.keep_batchnorm_fp32 and is_batch_norm):
                module._apply(partial(cast, dtype=dtype), recurse=False)
        model._register_state_dict_hook(_save_in_float32)
    if dtype or output_type or properties.patch_torch_functions:
        # Unlike a closure, a partial follows the model into a copy or a pickle.
        forward = partial(_forward, model.forward, dtype, output_type or torch.float32)
        model.forward = update_wrapper(forward, model.forward)


def _save_in_float32(module: Any, state: dict[str, Any], prefix: str, metadata: Any) -> None:
    for name, value in state.items():
        if name.startswith(prefix) and getattr(value, "dtype", None) == _amp_state.half:
            state[name] = value.float()


def _forward(forward: Function, input_type: Any, output_type: Any, /, *args: Any, **kwargs: Any) -> Any:
    if input_type:
        args, kwargs = cast((args, kwargs), input_type)
    with torch.autocast(_amp_state.device_type, _amp_state.half) if _amp_state.casts else nullcontext():
        return cast(forward(*args, **kwargs), output_type)


@contextmanager
def disable_casts() -> Iterator[None]:
    before, _amp_state.casts = _amp_state.casts, False
    try:
        with torch.autocast(_amp_state.device_type, enabled=False) if before else nullcontext():
            yield
    finally:
        _amp_state.casts = before


def _with_arguments_as(choose_type: Callable[[list[Any]], Any], function: Function) -> Function:
    """Under O1, run a function in the type that is chosen from its floating-point arguments' types."""

    @wraps(function)
    def casting(*args: Any, **kwargs: Any) -> Any:
        if not _amp_state.casts:
            return function(*args, **kwargs)
        tensors = filter(torch.is_tensor, tree_flatten((args, kwargs))[0])
        dtype = choose_type([each.dtype for each in tensors if each.is_floating_point()])
        args, kwargs = cast((args, kwargs), dtype)
        with nullcontext() if dtype == _amp_state.half else torch.autocast(_amp_state.device_type, enabled=False):
            return function(*args, **kwargs)

    return casting


def half_function(fn: Function) -> Function:
    return _with_arguments_as(lambda types: _amp_state.half, fn)


def float_function(fn: Function) -> Function:
    return _with_arguments_as(lambda types: torch.float32, fn)


def promote_function(fn: Function) -> Function:
    return _with_arguments_as(lambda types: reduce(torch.promote_types, types, _amp_state.half), fn)


def _register(decorator: Callable[[Function], Function], module: Any, name: str) -> None:
    if not hasattr(module, name):
        raise ValueError(f"{module!r} has no function {name!r}")
    setattr(module, name, decorator(getattr(module, name)))


def register_half_function(module: Any, name: str) -> None:
    _register(half_function, module, name)


def register_float_function(module: Any, name: str) -> None:
    _register(float_function, module, name)


def register_promote_function(module: Any, name: str) -> None:
    _register(promote_function, module, name)
