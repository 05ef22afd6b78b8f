"""Collectives that NCCL has and the target's backend lacks, made from those that it has.

For a reduction, every rank gathers the others' bytes and reduces them on the CPU. That is the same on every rank, and
keeps all of a float64.
"""

from typing import Any

import torch

from autopatch.compat import torch as compat
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.arguments import Arguments
from autopatch.features._shared.cuda.c10d import C10D, in_both_modules
from autopatch.features._shared.cuda.target import target

_SCATTERS = ("reduce_scatter", "reduce_scatter_tensor", "reduce_scatter_single", "_reduce_scatter_base")
_REDUCTIONS = {"SUM": "sum", "AVG": "mean", "PRODUCT": "prod", "MIN": "amin", "MAX": "amax"}
_PIECE = 2**20  # elements gathered from each rank at a time, which bounds the memory


@patch(f"{C10D}:all_reduce", aliases=in_both_modules("all_reduce", "reduce"))
def reduce_by_gathering(collective: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Carry an `all_reduce` or `reduce` that the backend refuses, such as one of float64, or an average.

    Why: common loggers sum their counts in float64, and float32 would lose those above 2**24.
    """
    tensor: Any = args[0] if args else kwargs.get("tensor")
    if not (call := _refused(collective, tensor, args, kwargs)):
        return collective(*args, **kwargs)
    total = _reduced(tensor, tensor.device, call)
    rank = torch.distributed.get_rank
    if collective.__name__ == "all_reduce" or call["dst"] == rank() or call["group_dst"] == rank(call["group"]):
        _write(tensor, total)
    return _done([tensor]) if call["async_op"] else None


@patch(f"{C10D}:reduce_scatter", aliases=in_both_modules(*_SCATTERS))
def scatter_by_gathering(collective: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Do the same for `reduce_scatter` and `reduce_scatter_tensor`.

    Why: a backend refuses the same types in them, or lacks them.
    """
    output: Any = args[0] if args else kwargs.get("output")
    if not (call := _refused(collective, output, args, kwargs)):
        return collective(*args, **kwargs)
    parts = call["input_list"] or [call["input"]]
    total = _reduced(torch.cat([part.detach().cpu().reshape(-1) for part in parts]), output.device, call)
    if call["input_list"]:  # whose parts may differ in size
        shares = total.split([part.numel() for part in parts])
    else:
        shares = total.view(torch.distributed.get_world_size(call["group"]), output.numel())
    _write(output, shares[torch.distributed.get_rank(call["group"])])
    return _done([output]) if call["async_op"] else None


@patch(
    f"{C10D}:all_gather_into_tensor",
    aliases=in_both_modules("all_gather_into_tensor"),
    unless=compat.GLOO_TAKES_WHOLE_TENSORS.met,
)
def gather_into_parts(
    collective: Function, /, output_tensor: Any, input_tensor: Any, group: Any = None, async_op: bool = False
) -> Any:
    """On the CPU, make `all_gather_into_tensor` an `all_gather` into the tensor's parts.

    Why: this version's Gloo lacks it.
    """
    if not target().is_cpu or not _is_member(group):
        return collective(output_tensor, input_tensor, group, async_op)
    parts = output_tensor.view(torch.distributed.get_world_size(group), *input_tensor.shape).unbind()
    torch.distributed.all_gather(list(parts), input_tensor, group)
    return _done([output_tensor]) if async_op else None


@patch(f"{C10D}:all_to_all", aliases=in_both_modules("all_to_all"))
def exchange_as_one_tensor(
    collective: Function, /, output_tensor_list: Any, input_tensor_list: Any, group: Any = None, async_op: bool = False
) -> Any:
    """On the CPU, make `all_to_all` an `all_to_all_single`.

    Why: Gloo lacks it, or in newer versions wants all parts to be of one size.
    """
    if not target().is_cpu or not _is_member(group):
        return collective(output_tensor_list, input_tensor_list, group, async_op)
    sizes = [[each.numel() for each in tensors] for tensors in (output_tensor_list, input_tensor_list)]
    sent = torch.cat([each.detach().reshape(-1) for each in input_tensor_list])
    received = sent.new_empty(sum(sizes[0]))
    torch.distributed.all_to_all_single(received, sent, *sizes, group)
    for output, part in zip(output_tensor_list, received.split(sizes[0]), strict=True):
        _write(output, part)
    return _done(list(output_tensor_list)) if async_op else None


def _refused(collective: Function, tensor: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments | None:
    """The call, if the backend would refuse it and we can carry it."""
    accelerator = target()
    if not isinstance(tensor, torch.Tensor) or tensor.device.type != accelerator.name:
        return None
    operation = _operation(*args, *kwargs.values())
    if not operation or accelerator.can_reduce(collective.__name__, tensor.dtype, operation):
        return None
    call = Arguments(collective, args, kwargs)
    return call if _is_member(call["group"]) else None


def _operation(*arguments: Any) -> str | None:
    """The name of the `ReduceOp` among them, if it is one that we know. No signature is read: that would be slow."""
    kinds = torch.distributed.ReduceOp
    given = next((each for each in arguments if type(each) in (kinds, kinds.RedOpType)), kinds.SUM)
    return next((name for name in _REDUCTIONS if given == getattr(kinds, name)), None)


def _is_member(group: Any) -> bool:
    """torch has its own answer for a rank outside the group, and for a program that has no group."""
    return bool(torch.distributed.is_initialized() and torch.distributed.get_rank(group) >= 0)


def _write(output: Any, values: Any) -> None:
    """As a backend does. Unlike `detach`, `data` hides it from autograd, and can write into an inference tensor."""
    output.data.copy_(values.view(output.shape))


def _done(outputs: list[Any]) -> Any:
    """Finished work whose future holds the program's tensors, not ours. DDP's hooks take their gradients from it."""
    future: Any = torch.futures.Future()
    future.set_result(outputs)
    return torch._C._distributed_c10d._create_work_from_future(future)


def _reduced(tensor: Any, device: Any, call: Arguments) -> Any:
    """The flat result, on the CPU."""
    flat = tensor.detach().cpu().reshape(-1)
    total, operation = flat.new_empty(len(flat)), str(_operation(call["op"]))
    for start in range(0, len(flat), _PIECE):
        piece = flat[start : start + _PIECE].clone(memory_format=torch.contiguous_format)  # one element has any stride
        own = piece.view(torch.uint8).to(device)
        gathered = own.new_empty(torch.distributed.get_world_size(call["group"]) * len(own))
        compat.all_gather_single(gathered, own, call["group"])
        total[start : start + _PIECE] = _reduce_rows(gathered.cpu().view(piece.dtype).view(-1, len(piece)), operation)
    return total


def _reduce_rows(rows: Any, operation: str) -> Any:
    if operation == "AVG" and not (rows.is_floating_point() or rows.is_complex()):
        return rows.sum(0).div(len(rows), rounding_mode="trunc")  # as NCCL does
    return getattr(torch, _REDUCTIONS[operation])(rows, 0)
