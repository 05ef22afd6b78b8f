"""torch.compile reads the program's bytecode, and works out some answers without calling anything."""

import sys
from collections.abc import Iterator
from typing import Any

import torch

from autopatch.compat.torch import GENERIC_STREAMS, TRACE_RULES
from autopatch.engine.patch import Function, patch, setup
from autopatch.features._shared.cuda.generic import ACTIONS
from autopatch.features._shared.cuda.runtime import DeviceProperties
from autopatch.features._shared.cuda.target import chooses_its_device, target


@patch("torch._dynamo.variables.tensor:TensorVariable.method_attr_is_cuda", unless=TRACE_RULES.unmet)
def compiled_is_cuda(original: Function, self: Any, /, tx: Any) -> Any:
    """Give `is_cuda` the same value in compiled code as outside it.

    Why: otherwise compiling a function could change the branch that it takes.
    """
    is_on_target = self.device is not None and self.device.type == target().name
    if is_on_target and not chooses_its_device(tx.f_globals.get("__name__")):
        from torch._dynamo.variables import ConstantVariable

        return ConstantVariable.create(True)
    return original(self, tx)


@setup("torch._dynamo.trace_rules", unless=TRACE_RULES.unmet)
def streams_outside_graphs() -> Iterator[None]:
    """Make torch.compile leave calls about CUDA streams to Python.

    Why: it models them as CUDA's own objects, and fails on the target's.
    """
    cuda = torch.cuda
    yield from _outside_graphs([cuda.stream, cuda.current_stream, cuda.default_stream, cuda.set_stream])


@setup("torch._dynamo.trace_rules", unless=GENERIC_STREAMS.unmet)
def generic_calls_outside_graphs() -> Iterator[None]:
    """Make torch.compile leave `torch.Stream`, `torch.Event` and the actions of `torch.accelerator` to Python.

    Why: it would call them itself, and be told that there is no CUDA.
    """
    names = (*ACTIONS, "synchronize", "device_count", "device_index")
    functions = [getattr(getattr(torch, "accelerator", None), name, None) for name in names]
    yield from _outside_graphs([*filter(None, functions), torch.Stream, torch.Event, torch.get_device_module])


@setup("torch._dynamo.utils", unless=TRACE_RULES.unmet)
def constant_properties() -> Iterator[None]:
    """Let torch.compile take the target's properties for a constant, as it takes a GPU's.

    Why: it knows them by their class, and some versions fail on another.
    """
    kinds = sys.modules["torch._dynamo.utils"].common_constant_types
    kinds.add(DeviceProperties)
    yield
    kinds.discard(DeviceProperties)


@setup("torch._dynamo.variables.torch", unless=TRACE_RULES.unmet)
def unguarded_answers() -> Iterator[None]:
    """Keep torch.compile from asking again, at each call, which accelerator there is and whether CUDA has started.

    Why: then it asks on its own behalf, gets another answer than the program did, and fails.
    """
    guarded = getattr(sys.modules["torch._dynamo.variables.torch"], "constant_fold_functions_need_guards", {})
    asked = torch.cuda.is_initialized, getattr(getattr(torch, "accelerator", None), "current_accelerator", None)
    taken = {function: guarded.pop(function) for function in asked if function in guarded}
    yield
    guarded.update(taken)


@setup("torch._dynamo", unless=TRACE_RULES.unmet)
def backend_questions_outside_graphs() -> Iterator[None]:
    """Make torch.compile leave questions about the backend to Python.

    Why: it would read torch's own functions and not their patches, and so take another branch.
    """
    names = ("get_backend", "is_nccl_available", "is_backend_available") if torch.distributed.is_available() else ()
    yield from _outside_graphs([getattr(torch.distributed, name) for name in names])


def _outside_graphs(functions: list[Function]) -> Iterator[None]:
    """A `setup` that makes torch.compile break its graph at these functions, and call them."""
    left_out = sys.modules["torch._dynamo.trace_rules"]._disallowed_callable_ids
    for function in functions:
        left_out.add(id(function))
    yield
    for function in functions:
        left_out.remove(id(function))
