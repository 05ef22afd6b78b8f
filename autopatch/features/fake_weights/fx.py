from typing import Any

import torch
from torch.fx import Proxy
from torch.overrides import TorchFunctionMode

from autopatch.engine.patch import Function, patch


class _Indexing(TorchFunctionMode):
    """Replacing `Tensor.__getitem__` would work too, but C code would take tensors for sequences ever after."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.__getitem__ and not isinstance(args[0], Proxy):
            leaves: list[Any] = []
            torch.fx.node.map_aggregate(args[1], leaves.append)
            if proxy := [leaf for leaf in leaves if isinstance(leaf, Proxy)]:
                return proxy[0].tracer.create_proxy("call_method", "__getitem__", args, {})
        return func(*args, **kwargs or {})


@patch("torch.fx._symbolic_trace:symbolic_trace", aliases=["torch.fx:symbolic_trace"])
def trace_indexing(symbolic_trace: Function, /, root: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `symbolic_trace` trace indexing into a concrete tensor, such as `table[:, : x.size(1)]`.

    Why: the tensor asks the symbolic size for an integer, and the trace fails.
    """
    with _Indexing():
        return symbolic_trace(root, *args, **kwargs)
