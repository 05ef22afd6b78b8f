"""Watch the operators of one eager run: measure it, stop it in time, and undo its writes."""

import math
import re
import time
from dataclasses import dataclass
from typing import Any

import torch

from autopatch.compat.torch_modes import DispatchMode
from autopatch.export.probes.masks import BLOCKING

_ROI = re.compile(r"(ps_)?roi_(align|pool)")
_PRODUCTS_PER_BYTE = 4  # on a CPU, roughly


class Stopped(BaseException):
    """Not an `Exception`, which the model might catch."""


@dataclass
class Cost:
    """In bytes. Unlike seconds, they are the same on every run."""

    weights: int = 0  # read or written, whatever the inputs' sizes
    work: int = 0  # the activations that are read or written, and as many bytes as take the time of the products
    largest: int = 0  # of the activations
    operators: int = 0  # their number


@dataclass(frozen=True)
class Limit:
    """Where a run is stopped. A loop may never end on other values."""

    deadline: float = math.inf
    operators: float = math.inf


NO_LIMIT = Limit()


class Watch(DispatchMode):
    def __init__(self, inputs: list[torch.Tensor], limit: Limit) -> None:
        super().__init__()
        self.cost = Cost()
        self.table_rows: dict[int, int] = {}  # for each input that indexes an embedding
        self.has_blind_rows = False  # of attention, in which every key is masked
        self._limit = limit
        self._inputs = {_address(each): number for number, each in enumerate(inputs)}
        # The storages of this run, and whether each holds an activation. Any other was there before.
        self._is_activation = dict.fromkeys(self._inputs, True)
        self._overwritten: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.cost.operators += 1
        if self.cost.operators > self._limit.operators or time.monotonic() > self._limit.deadline:
            raise Stopped
        if not isinstance(func, torch._ops.OpOverload):  # `cond` and loops
            return func(*args, **kwargs)
        name = func.overloadpacket.__name__
        for tensor in _plain_tensors(_written(func, args, kwargs)):
            if _address(tensor) not in self._is_activation:
                self._overwritten.append((tensor, tensor.clone()))
        if name == "embedding" and (number := self._inputs.get(_address(args[1]))) is not None:
            self.table_rows[number] = min(len(args[0]), self.table_rows.get(number, len(args[0])))
        if _ROI.fullmatch(name) and not ((args[1][:, 0] > -1) & (args[1][:, 0] < len(args[0]))).all():
            raise IndexError("a region names an image outside the batch")  # the kernel would read past its memory
        self.has_blind_rows = self.has_blind_rows or _has_blind_rows(name, args, kwargs)
        result = func(*args, **kwargs)
        self._measure(name, _plain_tensors((*args, *kwargs.values())), _plain_tensors(result), func.is_view)
        return result

    def _measure(self, name: str, read: list[torch.Tensor], made: list[torch.Tensor], is_view: bool) -> None:
        known = {_address(each) for each in read}
        made = [each for each in made if _address(each) not in known]
        if is_view and not made:
            return
        is_activation = not read or any(map(self._is_activation.get, known))
        self._is_activation |= dict.fromkeys(map(_address, made), is_activation)
        for tensor in read[name == "embedding" :] + made:  # few rows of a table are read
            if self._is_activation.get(_address(tensor)):
                self.cost.work += tensor.nbytes
                self.cost.largest = max(self.cost.largest, tensor.nbytes)
            else:
                self.cost.weights += tensor.nbytes
        if made and is_activation:
            self.cost.work += made[0].numel() * _terms(name, read) // _PRODUCTS_PER_BYTE
        if "scaled_dot_product" in name:  # a runtime holds the scores, which PyTorch's kernel never makes
            scores = read[0].shape[:-1].numel() * read[1].shape[-2] * read[0].element_size()
            self.cost.work += 4 * scores
            self.cost.largest = max(self.cost.largest, scores)

    def undo_writes(self) -> None:
        for tensor, values in reversed(self._overwritten):
            with torch.inference_mode(tensor.is_inference()):
                tensor.data.copy_(values)


def _terms(name: str, read: list[torch.Tensor]) -> int:
    """How many products are summed for each value of the result."""
    if name in ("mm", "addmm", "bmm", "baddbmm"):
        return int(read[-1].shape[-2])
    return int(read[1].shape[1:].numel()) if name == "convolution" else 0


def _has_blind_rows(name: str, args: Any, kwargs: Any) -> bool:
    if name in ("_softmax", "_safe_softmax"):
        scores, dim = args[:2]
    elif "scaled_dot_product" in name:
        scores, dim = kwargs.get("attn_mask", args[3] if len(args) > 3 else None), -1
    else:
        return False
    return bool(_plain_tensors(scores)) and scores.numel() > 0 and bool(scores.amax(dim).min() <= BLOCKING)


def _written(func: Any, args: Any, kwargs: Any) -> Any:
    if "batch_norm" in func.__name__ and any(each is True for each in args):  # its schema does not tell
        return args[1:]
    if not func._schema.is_mutable:
        return []
    arguments = func._schema.arguments
    named = dict(zip((each.name for each in arguments), args, strict=False)) | kwargs
    return [named.get(each.name) for each in arguments if each.alias_info and each.alias_info.is_write]


def _plain_tensors(value: Any) -> list[torch.Tensor]:
    """An operator's arguments and results nest only in lists and tuples, and pytree would double the time."""
    if isinstance(value, list | tuple):
        return [tensor for each in value if not isinstance(each, int) for tensor in _plain_tensors(each)]
    is_plain = (
        type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided and not value.is_nested
    )
    return [value] if is_plain else []


def _address(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())
