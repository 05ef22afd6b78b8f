"""Read the file that AUTOPATCH_ONNX_INPUTS names, and fit its cases to a model's inputs."""

import pickle
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy
import torch

from autopatch.compat.torch_export import tree_leaves

VARIABLE = "AUTOPATCH_ONNX_INPUTS"


class BadInputs(Exception):
    """The message says what is wrong with the file."""


def read(path: str, example: Sequence[torch.Tensor], names: Sequence[Collection[str]]) -> list[list[torch.Tensor]]:
    """names: for each input, those by which a case may give it."""
    content = _loaded(path, names)
    is_bare = isinstance(content, list | tuple) and all(isinstance(each, torch.Tensor) for each in content)
    is_one_case = not isinstance(content, list | tuple) or (is_bare and 1 < len(example) == len(content))
    if not (cases := [content] if is_one_case else content):
        raise BadInputs("it holds no inputs")
    return [_fitted(case, f"case {number}", example, names) for number, case in enumerate(cases)]


def _loaded(path: str, names: Sequence[Collection[str]]) -> Any:
    try:
        if not path.lower().endswith(".npz"):
            return torch.load(path, map_location="cpu", weights_only=True)
        with numpy.load(path, allow_pickle=False) as file:
            arrays = {name: torch.tensor(file[name]) for name in file.files}
    except pickle.UnpicklingError as error:  # torch's message advises to turn the protection off
        raise BadInputs("it is no `torch.save` of tensors, in lists, tuples and dictionaries, and no .npz") from error
    except Exception as error:
        raise BadInputs(f"it cannot be read: {type(error).__name__}: {error}") from error
    is_named = any(key in each for key in arrays for each in names)
    is_positional = not is_named and (len(names) == 1 or all(key.startswith("arr_") for key in arrays))
    return list(arrays.values()) if is_positional else arrays


def _fitted(case: Any, label: str, example: Sequence[torch.Tensor], names: Sequence[Collection[str]]) -> list[Any]:
    wanted = ", ".join(next(iter(each)) for each in names)
    given = [each for each in tree_leaves(case) if isinstance(each, torch.Tensor)]
    if isinstance(case, Mapping) and all(isinstance(each, torch.Tensor) for each in given):
        named = _by_name(case)
        given = [named[key] for each in names if (key := next((key for key in each if key in named), None))]
        if len(given) != len(example):
            raise BadInputs(f"{label} has {', '.join(named) or 'no tensors'}, and the model takes {wanted}")
    if len(given) != len(example):
        raise BadInputs(f"{label} has {len(given)} tensors, and the model takes {len(example)}: {wanted}")
    for tensor, like, (name, *_) in zip(given, example, names, strict=True):
        if tensor.is_meta or tensor.layout != torch.strided:
            raise BadInputs(f"{name} is sparse or has no values in {label}")
        if tensor.ndim != like.ndim:
            raise BadInputs(f"{name} is {list(tensor.shape)} in {label}, and {list(like.shape)} in the example")
        if not torch.can_cast(tensor.dtype, like.dtype) and not tensor.to(like.dtype).to(tensor.dtype).equal(tensor):
            raise BadInputs(f"{name} is {tensor.dtype} in {label}, and {like.dtype} in the example")
    return [tensor.detach().to(like.dtype).contiguous() for tensor, like in zip(given, example, strict=True)]


def _by_name(value: Any, name: str = "") -> dict[str, torch.Tensor]:
    if isinstance(value, Mapping):
        parts = [_by_name(each, str(key)) for key, each in value.items()]
    elif isinstance(value, list | tuple):
        parts = [_by_name(each, f"{name}.{number}") for number, each in enumerate(value)]
    else:
        parts = [{name: value}] * isinstance(value, torch.Tensor)
    return {key: tensor for part in parts for key, tensor in part.items()}
