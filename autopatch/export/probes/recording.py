"""Record what the model's code does, call by call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy
import torch
from torch.overrides import TorchFunctionMode

from autopatch.compat.torch_export import tree_leaves
from autopatch.export import source
from autopatch.export.probes.axes import Axis
from autopatch.export.probes.eager import Eager

# What a trace cannot follow. It keeps the value that the example gave.
_TO_PYTHON = {"__bool__", "__int__", "__float__", "__index__", "__len__", "item", "tolist", "numpy", "__array__"}
_COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne", "min", "max"}
_REMAINDERS = {"remainder", "fmod", "mod"}


@dataclass
class Call:
    name: str
    arguments: list[Any]
    results: list[Any]
    position: source.Position

    @property
    def frozen(self) -> Any:
        """The Python value that a trace would keep from this call, if any."""
        if self.name == "unbind":  # a loop over a tensor
            return len(self.results)
        if self.name not in _TO_PYTHON:
            return None
        values = [each.tobytes() if isinstance(each, numpy.ndarray) else each for each in self.results]
        return values if len(values) != 1 else int(values[0]) if self.name == "__len__" else values[0]


class Recorder(TorchFunctionMode):
    """It keeps every tensor alive."""

    def __init__(self, model: Any, with_lines: bool = True) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self._with_lines = with_lines
        named = model.named_modules() if isinstance(model, torch.nn.Module) else ()
        self._modules = {id(module): name for name, module in named}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        position = source.position(self._modules, Eager.call.__code__) if self._with_lines else source.Position()
        self.note(Call(getattr(func, "__name__", ""), tree_leaves((args, kwargs)), tree_leaves(result), position))
        return result

    def note(self, call: Call) -> None:
        self.calls.append(call)


class _NumberRecorder(Recorder):
    def note(self, call: Call) -> None:
        """Only whole numbers are kept, and nothing large."""
        frozen = call.frozen
        is_arithmetic = call.name.strip("_") in _COMPARISONS | _REMAINDERS and all(map(_is_number, call.arguments[:2]))
        self.calls.append(Call(call.name, call.arguments[:2] if is_arithmetic else [], [frozen], call.position))


def traced(eager: Eager, inputs: Sequence[torch.Tensor], with_lines: bool = True) -> list[Call]:
    """The calls under TorchScript's tracer, where sizes are tensors. Each call's one result is its frozen value."""
    recorder = _NumberRecorder(eager.model, with_lines)

    class Traced(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = eager.model  # so that the tracer knows the weights

        def forward(self, *copies: torch.Tensor) -> Any:
            with recorder:
                eager.call(copies)
            return copies

    with eager.guarded(inputs) as (copies, _):
        torch.jit._get_trace_graph(Traced(), tuple(copies), strict=False)
    return recorder.calls


def thresholds(calls: Sequence[Call], axis: Axis) -> Iterator[int]:
    """A trace records no guards. These are the sizes beside the numbers with which the model compares this one."""
    for call in calls:
        numbers = [int(each) for each in call.arguments]
        for own, other in (numbers, numbers[::-1]) if len(numbers) == 2 else ():
            # The last position is one less than the size.
            if axis.size - own not in (0, int(own > 1)) or other <= 1 or other == own:
                continue
            if call.name.strip("_") in _REMAINDERS:
                yield (axis.size // other + 1) * other
            else:
                yield from (other + axis.size - own + step for step in (1, 0, -1))


def _is_number(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return not value.ndim and not value.is_floating_point() and not value.is_complex()
    return isinstance(value, int)
