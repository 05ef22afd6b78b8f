"""torch.compile reads the program's bytecode, and works out some answers without calling anything."""

import sys
from collections.abc import Iterator
from typing import Any

import torch

from autopatch.engine.patch import patch, setup
from autopatch.features.cuda.target import Function, believes_in_cuda, stands_down, target


@patch("torch._dynamo.variables.tensor:TensorVariable.method_attr_is_cuda", requires="torch>=2.3", unless=stands_down)
def compiled_is_cuda(original: Function, self: Any, /, tx: Any) -> Any:
    """Give `is_cuda` the same value in compiled code as outside it.

    Why: otherwise compiling a function could change the branch that it takes.
    """
    if self.device is not None and self.device.type == target() and believes_in_cuda(tx.f_globals):
        from torch._dynamo.variables import ConstantVariable

        return ConstantVariable.create(True)
    return original(self, tx)


@setup("torch._dynamo.trace_rules", unless=stands_down)
def streams_outside_graphs() -> Iterator[None]:
    """Make torch.compile leave calls about CUDA streams to Python.

    Why: it models them as CUDA's own objects, and fails on the target's.
    """
    left_out = sys.modules["torch._dynamo.trace_rules"]._disallowed_callable_ids
    functions = [torch.cuda.stream, torch.cuda.current_stream, torch.cuda.default_stream, torch.cuda.set_stream]
    for function in functions:
        left_out.add(id(function))
    yield
    for function in functions:
        left_out.remove(id(function))
