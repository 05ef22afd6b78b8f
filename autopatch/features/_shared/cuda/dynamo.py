"""torch.compile reads the program's bytecode, and works out some answers without calling anything."""

import sys
from collections.abc import Iterator
from typing import Any

import torch

from autopatch.compat.torch import TRACE_RULES
from autopatch.engine.patch import Function, patch, setup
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
