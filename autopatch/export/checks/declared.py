"""What an ONNX export declares of its inputs' sizes, and what the exporter assumed of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import onnx_ir as ir
import torch

from autopatch.compat.torch_export import tree_leaves
from autopatch.export.probes.axes import NO_BOUND, Dimension, Guard, Shapes
from autopatch.export.probes.eager import Eager
from autopatch.export.probes.probing import Declaration

Ports = list[ir.Value | None]  # for each tensor among the model's arguments, the graph's input, unless it was dropped
_FIXED = "Name the axis by its number from the front, with an example whose size is not 1"


def by_trace(model: ir.Model, names: Sequence[str], eager: Eager) -> tuple[Ports, Declaration]:
    by_name = {each.name: each for each in model.graph.inputs}
    ports = [by_name.get(name) for name in names]
    dimensions = []
    for number, (port, tensor) in enumerate(zip(ports, eager.example, strict=True)):
        for dim in range(tensor.ndim):
            if port is None:
                dimensions.append(Dimension(number, dim, only_follows=True))
            elif port.shape is not None and not isinstance(port.shape[dim], int):
                dimensions.append(Dimension(number, dim, _users_name(port, dim)))
    return ports, Declaration(dimensions, [port.name if port else "" for port in ports], example_is_checked=True)


def _users_name(port: ir.Value, dim: int) -> str:
    name = port.shape[dim].value or ""
    return "" if "_dynamic_axes_" in name else name  # the exporter's, for a list of axes


def for_each_tensor(model: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> list[dict[int, Any]]:
    """The user's `dynamic_shapes` for each tensor among the arguments. The exporter narrows them without a word."""
    from torch.export.dynamic_shapes import _combine_args, _tree_map_with_path

    if not dynamic_shapes or not isinstance(dynamic_shapes, dict | list | tuple):
        return []
    # One tensor may be passed twice, so each place gets an object of its own.
    args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs))
    found: dict[int, dict[int, Any]] = {}

    def note(_: Any, tensor: Any, dims: Any) -> None:
        if isinstance(tensor, torch.Tensor) and dims:
            pairs = dims.items() if isinstance(dims, dict) else enumerate(dims)
            found[id(tensor)] = {dim % tensor.ndim: each for dim, each in pairs}

    combined = _combine_args(model, args, kwargs)
    _tree_map_with_path(
        note, combined if isinstance(dynamic_shapes, dict) else type(dynamic_shapes)(combined.values()), dynamic_shapes
    )
    return [found.get(id(each), {}) for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]


@dataclass
class Sizes:
    """What is learnt of an export's sizes on its way through torch.export."""

    dynamic_shapes: Any = None  # as the user gave them
    dynamic_axes: Any = None  # of which the exporter drops the names
    asked: list[dict[int, Any]] = field(default_factory=list)  # see `for_each_tensor`
    decisions: list[Any] = field(default_factory=list)  # see `guards.recorded`


def by_dynamo(program: Any, model: ir.Model, sizes: Sizes, eager: Eager) -> tuple[Ports, Declaration]:
    from torch.export.graph_signature import ConstantArgument, InputKind

    from autopatch.export.checks.guards import recorded

    pairs = zip(program.graph_signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True)
    kept = [
        node.meta["val"]
        for spec, node in pairs
        if spec.kind is InputKind.USER_INPUT and not isinstance(spec.arg, ConstantArgument)
    ]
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
