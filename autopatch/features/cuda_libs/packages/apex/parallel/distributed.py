"""Averaging gradients over ranks.

Torch's DDP would not do: it also copies rank 0's buffers, and needs one backward pass for each forward pass.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_flatten

from .._arguments import refuse

_MESSAGE_SIZE = 10_000_000  # elements


class DistributedDataParallel(torch.nn.Module):
    """It reduces when the backward pass has ended, with or without `delay_allreduce`: the gradients are the same."""

    def __init__(
        self,
        module: Any,
        message_size: int = _MESSAGE_SIZE,
        delay_allreduce: bool = False,
        shared_param: Any = None,
        allreduce_trigger_params: Any = None,
        retain_allreduce_buffers: bool = False,
        allreduce_always_fp32: bool = False,
        num_allreduce_streams: int = 1,
        allreduce_communicators: Any = None,
        gradient_average: bool = True,
        gradient_predivide_factor: float = 1.0,
        gradient_average_split_factor: Any = None,
        prof: bool = False,
    ) -> None:
        refuse(
            "DistributedDataParallel",
            shared_param=shared_param is not None,
            allreduce_trigger_params=allreduce_trigger_params is not None,
            retain_allreduce_buffers=retain_allreduce_buffers,
            num_allreduce_streams=num_allreduce_streams != 1,
            allreduce_communicators=allreduce_communicators is not None,
            gradient_average_split_factor=gradient_average_split_factor is not None,
            prof=prof,
        )
        super().__init__()
        self.module, self.message_size, self.delay_allreduce = module, message_size, delay_allreduce
        self.allreduce_always_fp32, self.gradient_average = allreduce_always_fp32, gradient_average
        self.gradient_predivide_factor = gradient_predivide_factor
        self._reduces = True
        self._watched: set[int] = set()  # the ids of parameters
        self._unreduced: set[int] = set()
        _broadcast_parameters(module)
        self._watch_parameters()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_watched": set(), "_unreduced": set()})  # a copy's parameters have no hooks

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        self._watch_parameters()  # one may have been unfrozen
        return self.module(*args, **kwargs)

    def enable_allreduce(self) -> None:
        self._reduces = True

    def disable_allreduce(self) -> None:
        self._reduces = False

    def _watch_parameters(self) -> None:
        for param in self.module.parameters():
            if param.requires_grad and id(param) not in self._watched:
                self._watched.add(id(param))
                param.register_post_accumulate_grad_hook(self._note_gradient)

    def _note_gradient(self, param: Any) -> None:
        self._unreduced.add(id(param))
        if self._reduces:
            torch.autograd.Variable._execution_engine.queue_callback(self._reduce)

    def _reduce(self) -> None:
        if not self._unreduced:  # an earlier callback of this pass has done it
            return
        params = list(self.module.parameters())
        # The ranks may have taken different branches, and must agree on what they send.
        uses = torch.tensor(
            [id(each) in self._unreduced for each in params], dtype=torch.int32, device=params[0].device
        )
        self._unreduced.clear()
        dist.all_reduce(uses)
        used = [param for param, count in zip(params, uses.tolist(), strict=True) if count]
        for param in used:
            if param.grad is None:
                param.grad = torch.zeros_like(param)
        _in_messages([each.grad for each in used], self._all_reduce, self.message_size)

    def _all_reduce(self, message: Any) -> None:
        total = (message.float() if self.allreduce_always_fp32 else message) / self.gradient_predivide_factor
        dist.all_reduce(total)
        if self.gradient_average:
            total *= self.gradient_predivide_factor / dist.get_world_size()
        message.copy_(total)


class Reducer:
    """Averages a module's gradients, or some tensors, when it is asked to."""

    def __init__(self, module_or_grads_list: Any) -> None:
        self.module = module_or_grads_list if isinstance(module_or_grads_list, torch.nn.Module) else None
        if self.module is None:
            self.grads = tree_flatten(module_or_grads_list)[0]
        else:
            _broadcast_parameters(self.module)

    def reduce(self) -> None:
        tensors = self.grads if self.module is None else [each.grad for each in self.module.parameters()]
        _in_messages(filter(torch.is_tensor, tensors), _average)


def _average(message: Any) -> None:
    dist.all_reduce(message)
    message /= dist.get_world_size()


def _broadcast_parameters(module: Any) -> None:
    _in_messages(module.parameters(), partial(dist.broadcast, src=0))


def _in_messages(tensors: Iterable[Any], collective: Callable[[Any], Any], size: int = _MESSAGE_SIZE) -> None:
    """Run a collective that works in place on many tensors, joined into a few."""
    with torch.no_grad():
        for bucket in _buckets(tensors, size):
            message = torch.cat([each.reshape(-1) for each in bucket])
            collective(message)
            for tensor, part in zip(bucket, message.split([each.numel() for each in bucket]), strict=True):
                tensor.copy_(part.view(tensor.shape))


def _buckets(tensors: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Lists of one dtype each, which end once they have `size` elements."""
    filling: dict[Any, tuple[list[Any], int]] = {}
    for tensor in tensors:
        bucket, count = filling.pop(tensor.dtype, ([], 0))
        bucket.append(tensor)
        if count + tensor.numel() >= size:
            yield bucket
        else:
            filling[tensor.dtype] = bucket, count + tensor.numel()
    yield from (bucket for bucket, _ in filling.values())
