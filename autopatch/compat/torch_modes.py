"""torch's modes, under which a model runs while we watch it. Import it only once torch is imported."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode


class DispatchMode(TorchDispatchMode):
    """It is also handed `cond` and the loops, as single operators."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled under these modes, so they need not import the compiler, which takes seconds."""
        return False


class _PassThrough(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


@contextmanager
def operator_by_operator() -> Iterator[None]:
    """Run a model as an exporter sees it: not compiled, and without the fused paths of torch's transformer layers.

    Those give other values at padded positions, and stand down under any function mode.
    """
    with ExitStack() as stack:
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(torch._C._EnableTorchFunction())
        stack.enter_context(_PassThrough())
        yield


def present_autocast() -> Callable[[], AbstractContextManager[Any]]:
    """How to enter the CPU's autocast again, as it is now."""
    if hasattr(torch, "get_autocast_dtype"):
        enabled, dtype = torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")
    else:
        enabled, dtype = torch.is_autocast_cpu_enabled(), torch.get_autocast_cpu_dtype()
    return lambda: torch.autocast("cpu", dtype, enabled, cache_enabled=False)
