from functools import cache
from typing import Any

from torch._subclasses.fake_tensor import FakeTensor

from autopatch.compat.torch_export import FILLS_FAKE_WEIGHTS, outside_fake_mode
from autopatch.engine.patch import Function, patch
from autopatch.export.fake_weights import recipes
from autopatch.export.fake_weights.checkpoints import Checkpoint
from autopatch.export.weights import heap, tensors
from autopatch.features import Order

_MOST_NAMED = 10


def _fakes(model: Any) -> dict[Any, Any]:
    """The initializers that hold fake tensors, with those."""
    values = (value for graph in model.graphs() for value in graph.initializers.values())
    return {value: raw for value in values if isinstance(raw := getattr(value.const_value, "raw", None), FakeTensor)}


def _refuse_missing(fakes: dict[Any, Any]) -> None:
    problems, change_of = [], cache(Checkpoint.change)
    for value, fake in fakes.items():
        if reason := recipes.why_unknown(fake):
            problems.append(f"{value.name!r} {reason}")
        elif change := next(filter(None, map(change_of, recipes.View.of(fake).recipe.files)), None):
            problems.append(f"{value.name!r} cannot be filled in: {change}")
    if problems:
        more = [f"and {len(problems) - _MOST_NAMED} more"] if len(problems) > _MOST_NAMED else []
        raise RuntimeError("\n  ".join(["fake-weights: the model lacks weights:", *problems[:_MOST_NAMED], *more]))


@patch("torch.onnx._internal.exporter._core:TorchTensor._get_cbytes", unless=FILLS_FAKE_WEIGHTS.unmet)
def fill_when_written(get_bytes: Function, /, self: Any) -> Any:
    """Read a fake weight from its source just before it is written, and drop it afterwards.

    Why: so that a save holds one tensor at a time.
    """
    return get_bytes(type(self)(recipes.filled(self.raw, self.name)) if isinstance(self.raw, FakeTensor) else self)


@patch("torch.onnx._internal.exporter._core:TorchTensor.numpy", unless=FILLS_FAKE_WEIGHTS.unmet)
def fill_when_read(numpy: Function, /, self: Any) -> Any:
    """Give the optimizer a fake weight's real values, in a temporary file if they are many.

    Why: it folds constants, and keeps what it has transposed until the save.
    """
    with outside_fake_mode():
        if isinstance(self.raw, FakeTensor):
            self = type(self)(tensors.in_a_file(recipes.filled(self.raw, self.name)))
        return numpy(self)


@patch(
    "torch.onnx._internal.exporter._onnx_program:ONNXProgram.optimize",
    unless=FILLS_FAKE_WEIGHTS.unmet,
    order=Order.FAKE_WEIGHTS_OPTIMIZE,
)
def optimize_around_gaps(optimize: Function, /, self: Any) -> Any:
    """Hide the weights that have no source from the optimizer.

    Why: the program may still get them from `apply_weights`, or be saved without weights.
    """
    hidden = {value: value.const_value for value, fake in _fakes(self.model).items() if recipes.why_unknown(fake)}
    for value in hidden:
        value.const_value = None
    try:
        return optimize(self)
    finally:
        for value, weight in hidden.items():
            value.const_value = weight


@patch("torch.onnx._internal.exporter._onnx_program:ONNXProgram.save", unless=FILLS_FAKE_WEIGHTS.unmet)
def refuse_missing_weights(save: Function, /, self: Any, destination: Any, **kwargs: Any) -> Any:
    """Before anything is written, name the weights that have no source or whose file has changed.

    Why: a model must never be saved with missing or made-up weights.
    """
    if not kwargs.get("include_initializers", True) or not (fakes := _fakes(self.model)):
        return save(self, destination, **kwargs)
    _refuse_missing(fakes)
    with heap.returning_large_blocks():
        return save(self, destination, **kwargs)


@patch("torch.onnx._internal.exporter._onnx_program:ONNXProgram.model_proto", unless=FILLS_FAKE_WEIGHTS.unmet)
def refuse_missing_weights_in_proto(serialize: Function, /, self: Any) -> Any:
    """Name such weights when the model is asked for as a `ModelProto`.

    Why: the serializer would bury the reason under errors of its own.
    """
    _refuse_missing(_fakes(self.model))
    return serialize(self)
