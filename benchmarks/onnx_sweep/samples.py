"""Choose, from the samples that PyTorch tests an operator with, a few that differ in their arguments."""

import random
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import torch
from torch.testing._internal import common_methods_invocations as database
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, OpInfo, SampleInput
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

# The most samples of one operator.
CAPS = {torch.float32: 12, torch.int64: 4, torch.bool: 2, torch.complex64: 2, torch.float16: 1, torch.float64: 1}
_LOOKED_AT = 400
_LARGEST = 20_000

# Its reseeding cannot be traced, and would hide which samples are random.
database.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)

_UNINITIALISED = ("empty", "new_empty", "resize_")
OPERATORS = {each.full_name: each for each in database.op_db if not each.name.startswith(_UNINITIALISED)}


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@dataclass(eq=False)
class Sample:
    operator: OpInfo
    dtype: torch.dtype
    args: tuple
    kwargs: dict

    @property
    def tensors(self):
        return tensors_in((self.args, self.kwargs))

    def _with(self, tensors):
        remaining = iter(tensors)
        return tree_map_only(torch.Tensor, lambda _: next(remaining), (self.args, self.kwargs))

    def call(self, tensors):
        args, kwargs = self._with(tensors)
        return tensors_in(self.operator.op(*args, **kwargs))

    def eager(self, tensors):
        return self.call([each.clone() for each in tensors])

    def describe(self, tensors):
        args, kwargs = self._with(map(_Shown, tensors))
        parts = [*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())]
        return f"{self.operator.full_name}({', '.join(parts)})"


@dataclass
class _Shown:
    tensor: torch.Tensor

    def __repr__(self):
        form = f"{str(self.tensor.dtype).removeprefix('torch.')}{list(self.tensor.shape)}"
        if not 0 < self.tensor.numel() <= 8:
            return form
        style = "" if self.tensor.dtype == torch.int64 else ".5g"
        return f"{form}<{' '.join(format(each, style) for each in self.tensor.flatten().tolist())}>"


def choose(name):
    operator = OPERATORS[name]
    dtypes = [dtype for dtype in CAPS if dtype in operator.supported_dtypes("cpu")]
    return [sample for dtype in dtypes for sample in _first(_ranked(operator, dtype), CAPS[dtype])]


def _all(operator, dtype):
    torch.manual_seed(0)
    random.seed(0)
    found = []
    with suppress(Exception):  # a few generators need a GPU or SciPy
        found += islice(operator.sample_inputs_func(operator, "cpu", dtype, False), _LOOKED_AT)
    if found and isinstance(operator, BinaryUfuncInfo) and operator.supports_rhs_python_scalar:
        # A number in place of a tensor takes another overload.
        largest = max(found, key=lambda each: each.input.numel())
        found += [SampleInput(largest.input, args=(number,), kwargs=largest.kwargs) for number in (3, -2.5)]
    for each in found:
        arguments = ((each.input, *each.args), dict(each.kwargs))
        if all(tensor.layout == torch.strided and tensor.numel() <= _LARGEST for tensor in tensors_in(arguments)):
            yield Sample(operator, dtype, *tree_map_only(torch.Tensor, _plain, arguments))


def _plain(tensor):
    """ONNX inputs have no strides and share no memory. NaN is left to its own variant, which then gets the blame."""
    copy = tensor.detach().resolve_conj().clone(memory_format=torch.contiguous_format)
    return copy.masked_fill_(copy.isnan(), 0) if copy.dtype in CAPS else copy


def _traits(sample):
    def trait(value):
        if isinstance(value, torch.Tensor):
            return f"{value.dtype} {value.ndim} {min(value.numel(), 2)}"
        if isinstance(value, list | tuple):
            return str([trait(each) for each in value])
        return "function" if callable(value) else repr(value)

    return frozenset((place, trait(value)) for place, value in (*enumerate(sample.args), *sample.kwargs.items()))


def _size(sample):
    return min([200, *(each.numel() for each in sample.tensors)])


def _ranked(operator, dtype):
    """First a large sample, which has room for edge values; then always the one whose arguments were seen least."""
    left = {_traits(sample): sample for sample in sorted(_all(operator, dtype), key=_size)}
    novelty = {trait: 8**6 for traits in left for trait in traits}
    best = max(left, key=lambda traits: _size(left[traits]), default=None)
    while left:
        yield left.pop(best)
        novelty |= {trait: novelty[trait] // 8 for trait in best}
        best = max(left, key=lambda traits: (sum(map(novelty.get, traits)), _size(left[traits])), default=None)


class _Counter(TorchDispatchMode):
    calls = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.calls += 1
        return function(*args, **(kwargs or {}))


def _first(ranked, cap):
    """Those that run, draw no random numbers and give dense tensors. One made of many operators counts as several."""
    for sample in ranked:
        inputs, state = [each.clone() for each in sample.tensors], torch.get_rng_state()
        try:
            with _Counter() as counter:
                outputs = sample.call(inputs)
        except Exception:
            continue
        if outputs and all(each.layout == torch.strided for each in outputs) and state.equal(torch.get_rng_state()):
            yield sample
            cap -= min(1 + counter.calls // 5, 4)
            if cap <= 0:
                return
