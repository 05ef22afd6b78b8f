"""Record each operator under `FakeTensorMode`, and give the storages that it makes or changes their recipes."""

from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException
from torch.utils._pytree import tree_map

from autopatch.compat.torch_export import outside_fake_mode, tree_leaves
from autopatch.export.fake_weights import recipes
from autopatch.export.fake_weights.recipes import Call, Computed, FromMemory, Layout, Recipe, Unknown, View, Written
from autopatch.export.weights import tensors

aten = torch.ops.aten

_UNINITIALISED = "was never initialised or loaded"
_RANDOM = "was initialised at random and never loaded"
_NOT_DENSE = "was computed from a sparse, meta or symbolic value"
_OVERWRITING = {aten.copy_, aten.fill_, aten.zero_}
EMPTY_FACTORIES = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
_SHAPE_ONLY = {aten.zeros_like, aten.ones_like, aten.full_like, aten.new_zeros, aten.new_ones, aten.new_full}
# Their schemas do not tell that they write.
_UPDATING_STATISTICS = {
    aten.native_batch_norm,
    aten.cudnn_batch_norm,
    aten.miopen_batch_norm,
    aten.batch_norm_update_stats,
}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _is_kernel(operator: Any) -> bool:
    """`prim` operators only ask for metadata, such as a tensor's device."""
    return isinstance(operator, torch._ops.OpOverload) and operator.namespace != "prim"


def is_recorded(operator: Any) -> bool:
    """A view is not: it shares its storage, and so its recipe."""
    if not _is_kernel(operator):
        return False
    return operator is aten.lift_fresh.default or not (operator.is_view or torch.Tag.inplace_view in operator.tags)


def is_composite(operator: Any, args: Any) -> bool:
    """Autograd breaks such an operator up, except in inference mode. Whole, it hides what it aliases and writes."""
    return bool(
        _is_kernel(operator)
        and (
            torch.is_inference_mode_enabled() or any(recipes.is_dense_fake(arg) and arg.is_inference() for arg in args)
        )
        and torch._C._dispatch_has_kernel(operator.name())
        and torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), _COMPOSITE)
    )


def run_decomposed(operator: Any, args: Any, kwargs: Any) -> Any:
    return operator._op_dk(_COMPOSITE, *args, **kwargs)


def view_of_real(tensor: Any, copy: bool) -> View:
    with outside_fake_mode():
        tensor = tensor.detach().clone() if copy else tensor
    return View(FromMemory(tensor.untyped_storage().nbytes(), tensor.untyped_storage()), Layout.of(tensor))


def _snapshot(leaf: Any) -> Any:
    """An argument as it is now, which later writes do not change."""
    if recipes.is_dense_fake(leaf):
        return View.of(leaf)
    if isinstance(leaf, torch.Tensor) and tensors.is_plain(leaf):
        return view_of_real(leaf, copy=True)
    if isinstance(leaf, (torch.Tensor, *SYMBOLS)):
        return View(Unknown(0, _NOT_DENSE), Layout(torch.uint8, 0, (0,), (1,)))
    return leaf


def record(operator: Any, args: Any, kwargs: Any, run: Callable[[], Any]) -> Any:
    """run: calls the operator on the fake tensors. If it needs their values, it is run on the real ones instead."""
    packet, schema = operator.overloadpacket, operator._schema.arguments
    names = [each.name for each in schema]
    arguments = old_args, old_kwargs = tree_map(_snapshot, (args, kwargs))
    live = dict(zip(names, args, strict=False)) | kwargs
    before = dict(zip(names, old_args, strict=False)) | old_kwargs
    if packet in _SHAPE_ONLY:
        template = before[names[0]]
        template.recipe = Recipe(template.recipe.size)
    # The names of the arguments that it writes to, and of those whose old values it does not read.
    written = [each.name for each in schema if each.alias_info and each.alias_info.is_write]
    if packet in _UPDATING_STATISTICS and live.get("training", True):
        written += ["running_mean", "running_var"]
    unread = names[:1] if packet in _OVERWRITING else [each.name for each in schema if each.is_out]
    read = _views([value for name, value in before.items() if name not in unread])
    unknown = next(filter(None, (view.recipe.why_unknown for view in read)), None)  # the reason, if any
    unknown = _UNINITIALISED if operator.namespace == "aten" and packet.__name__ in EMPTY_FACTORIES else unknown
    unknown = _RANDOM if torch.Tag.nondeterministic_seeded in operator.tags else unknown
    call = Call(operator, arguments, frozenset(view.recipe for view in _views([before.get(name) for name in written])))
    try:
        outputs = run()
    except DataDependentOutputException:  # `item` or `equal`, say
        if unknown:
            raise
        return call.replay()

    files = frozenset().union(*(view.recipe.files for view in read))
    for name in written:
        for tensor, target in zip(tree_leaves(live.get(name)), tree_leaves(before.get(name)), strict=True):
            if recipes.is_dense_fake(tensor):
                size, overwrites = tensor.untyped_storage().nbytes(), Layout.of(tensor) if name in unread else None
                recipe = Unknown(size, unknown) if unknown else _written(call, target, size, overwrites, files)
                recipes.assign(tensor.untyped_storage(), recipe)
    for index, tensor in enumerate(tree_leaves(outputs)):
        if recipes.is_dense_fake(tensor) and not recipes.has_recipe(storage := tensor.untyped_storage()):
            computed = Computed(storage.nbytes(), call, index, Layout.of(tensor), files=files)
            recipes.assign(storage, Unknown(computed.size, unknown) if unknown and computed.size else computed)
    return outputs


def _views(tree: Any) -> list[View]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, View)]


def _written(call: Call, target: View, size: int, overwrites: Layout | None, files: frozenset[Any]) -> Recipe:
    """The recipe of a storage after `call` has written to it."""
    layout = target.layout
    if call.operator.overloadpacket not in _OVERWRITING or layout.nbytes < size or 0 in layout.stride:
        return Written(size, target.recipe, call, overwrites, files=files | target.recipe.files)
    (_, *sources), kwargs = call.arguments
    source = sources[0] if call.operator is aten.copy_.default else None
    if isinstance(source, View) and (source.layout, source.recipe.size) == (layout, size):
        return source.recipe  # as `load_state_dict` mostly does
    blank = View(Recipe(size), layout)  # what was there no longer matters
    return Written(size, blank.recipe, Call(call.operator, ((blank, *sources), kwargs)), layout, files=files)
