"""What an export by torch.export declares of its inputs' sizes."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import onnx_ir as ir
import torch
from torch.export.dynamic_shapes import _combine_args, _tree_map_with_path
from torch.utils._pytree import tree_leaves, tree_map_only

from autopatch.export.checks import programs
from autopatch.export.checks.guards import recorded
from autopatch.export.checks.probing import Ports
from autopatch.export.probes.axes import NO_BOUND, Dimension, Guard, Shapes
from autopatch.export.probes.eager import Eager
from autopatch.export.probes.probing import Declaration

_FIXED = "Name the axis by its number from the front, with an example whose size is not 1"


def for_each_tensor(model: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> list[dict[int, Any]]:
    """The user's `dynamic_shapes` for each tensor among the arguments. The exporter narrows them without a word."""
    if not dynamic_shapes or not isinstance(dynamic_shapes, dict | list | tuple):
        return []
    # One tensor may be passed twice, so each place gets an object of its own.
    args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs))
    found: dict[int, dict[int, Any]] = {}

    def note(_: Any, tensor: Any, dims: Any) -> None:
        if isinstance(tensor, torch.Tensor) and dims:
            pairs = dims.items() if isinstance(dims, dict) else enumerate(dims)
            found[id(tensor)] = {dim % tensor.ndim: each for dim, each in pairs}

    combined = _combine_args(model, args, kwargs)
    arguments = combined if isinstance(dynamic_shapes, dict) else type(dynamic_shapes)(combined.values())
    _tree_map_with_path(note, arguments, dynamic_shapes)
    return [found.get(id(each), {}) for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]


@dataclass
class Sizes:
    """What is learnt of an export's sizes on its way through torch.export."""

    dynamic_shapes: Any = None  # as the user gave them
    dynamic_axes: Any = None  # of which the exporter drops the names
    asked: list[dict[int, Any]] = field(default_factory=list)  # see `for_each_tensor`
    decisions: list[Any] = field(default_factory=list)  # see `guards.recorded`


def declaration(program: Any, model: ir.Model, sizes: Sizes, eager: Eager) -> tuple[Ports, Declaration]:
    kept = programs.graph_inputs(program, [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")])
    given = [pair for pair in zip(model.graph.inputs, kept, strict=True) if isinstance(pair[1], torch.Tensor)]
    dimensions, guards, places, names = [], [], {}, {}
    for number, ((port, fake), _) in enumerate(zip(given, eager.example, strict=True)):
        for dim, size in enumerate(fake.shape):
            expression = size.node.expr if isinstance(size, torch.SymInt) else None
            is_free = expression is not None and bool(expression.free_symbols)
            wish = sizes.asked[number].get(dim) if sizes.asked else None
            if isinstance(named := (sizes.dynamic_axes or {}).get(port.name), dict):
                wish = named.get(dim, wish)
            if not (dimension := _dimension(Dimension(number, dim), wish, is_free)):
                continue
            dimensions.append(dimension)
            name = dimension.name or f"{port.name}[{dim}]"
            if not is_free:
                fixed = partial(_has_size, number, dim, eager.example[number].shape[dim])
                guards.append(Guard(f"{name} == {eager.example[number].shape[dim]}", fixed, remedy=_FIXED))
            else:
                # The guards speak of the symbol that the size had at first.
                places[size.node._expr], names[size.node._expr] = (number, dim), name
                environment = size.node.shape_env
    if places:
        guards += recorded(environment, sizes.decisions, places, names)
    ports: Ports = [port for port, _ in given]
    return ports, Declaration(dimensions, [port.name for port, _ in given], guards, example_is_checked=True)


def _dimension(plain: Dimension, wish: Any, is_free: bool) -> Dimension | None:
    """wish: a name, a `Dim`, a hint such as `Dim.AUTO`, or nothing."""
    if isinstance(wish, str):
        return replace(plain, name=wish)
    root = getattr(wish, "root", wish)  # of a Dim such as `2 * n + 1`
    is_dim = hasattr(root, "__name__") and hasattr(root, "min")
    if not is_dim and not is_free:
        return None
    low, high = (getattr(root, bound, None) for bound in ("min", "max"))
    found = replace(plain, low=int(low or 1), high=high if isinstance(high, int) and high < NO_BOUND else NO_BOUND)
    if root is not wish:
        found = replace(found, step=int(wish.fn(1) - wish.fn(0)), offset=int(wish.fn(0)))
    return replace(found, name=root.__name__) if is_dim else found


def _has_size(number: int, dim: int, size: int, shapes: Shapes) -> bool:
    return shapes[number][dim] == size
