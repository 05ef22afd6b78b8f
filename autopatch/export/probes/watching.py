"""Watch the operators of one eager run: measure it, stop it in time, and undo its writes."""

import math
import time
from dataclasses import dataclass
from typing import Any

import torch

from autopatch.compat.torch_export import tree_leaves
from autopatch.compat.torch_modes import DispatchMode
from autopatch.export.probes.masks import BLOCKING


class OutOfTime(BaseException):
    """Not an `Exception`, which the model might catch."""


@dataclass
class Cost:
    """In bytes. Unlike seconds, they are the same on every run."""

    weights: int = 0  # read or written, whatever the inputs' sizes
    activations: int = 0  # read or written
    largest: int = 0  # of the activations


class Watch(DispatchMode):
    def __init__(self, inputs: list[torch.Tensor], deadline: float = math.inf) -> None:
        super().__init__()
        self.cost = Cost()
        self.table_rows: dict[int, int] = {}  # for each input that indexes an embedding
        self.has_blind_rows = False  # of attention, in which every key is masked
        self._deadline = deadline
        self._inputs = {_address(each): number for number, each in enumerate(inputs)}
        # The storages of this run, and whether each holds an activation. Any other was there before.
        self._is_activation = dict.fromkeys(self._inputs, True)
        self._overwritten: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if time.monotonic() > self._deadline:
            raise OutOfTime
        if not isinstance(func, torch._ops.OpOverload):  # `cond` and loops
            return func(*args, **kwargs)
        name = func.overloadpacket.__name__
        for tensor in _plain_tensors(_written(func, args, kwargs)):
            if _address(tensor) not in self._is_activation:
                self._overwritten.append((tensor, tensor.clone()))
        if name == "embedding" and (number := self._inputs.get(_address(args[1]))) is not None:
            self.table_rows[number] = min(len(args[0]), self.table_rows.get(number, len(args[0])))
        self.has_blind_rows = self.has_blind_rows or _has_blind_rows(name, args, kwargs)
        result = func(*args, **kwargs)
        self._measure(name, _plain_tensors((args, kwargs)), _plain_tensors(result), func.is_view)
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
                self.cost.activations += tensor.nbytes
                self.cost.largest = max(self.cost.largest, tensor.nbytes)
            else:
                self.cost.weights += tensor.nbytes
        if "scaled_dot_product" in name:  # a runtime holds the scores, which PyTorch's kernel never makes
            scores = read[0].shape[:-1].numel() * read[1].shape[-2] * read[0].element_size()
            self.cost.activations += 4 * scores
            self.cost.largest = max(self.cost.largest, scores)

    def undo_writes(self) -> None:
        for tensor, values in reversed(self._overwritten):
            with torch.inference_mode(tensor.is_inference()):
                tensor.data.copy_(values)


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


def _plain_tensors(tree: Any) -> list[torch.Tensor]:
    found = (each for each in tree_leaves(tree) if type(each) in (torch.Tensor, torch.nn.Parameter))
    return [each for each in found if each.layout == torch.strided and not each.is_nested]


def _address(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())
