"""Follow each operator under `FakeTensorMode`, and give the storages that it makes or changes their recipes."""

from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensor, unset_fake_temporarily
from torch.utils._pytree import tree_leaves, tree_map

from autopatch.export.fake_weights import recipes
from autopatch.export.fake_weights.recipes import Call, Computed, Given, Layout, Recipe, Unknown, View, Written
from autopatch.export.weights import tensors

aten = torch.ops.aten

_UNINITIALISED = "was never initialised or loaded"
_RANDOM = "was initialised at random and never loaded"
_OVERWRITING = {aten.copy_, aten.fill_, aten.zero_}
_EMPTY = {aten.empty, aten.empty_like, aten.empty_strided, aten.empty_permuted, aten.new_empty, aten.new_empty_strided}
_SHAPE_ONLY = {aten.zeros_like, aten.ones_like, aten.full_like, aten.new_zeros, aten.new_ones, aten.new_full}
# Their schemas do not tell that they write.
_UPDATING_STATISTICS = {
    aten.native_batch_norm,
    aten.cudnn_batch_norm,
    aten.miopen_batch_norm,
    aten.batch_norm_update_stats,
}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def is_followed(operator: Any) -> bool:
    """A view shares its storage, and so its recipe."""
    if not isinstance(operator, torch._ops.OpOverload) or operator.namespace == "prim":
        return False
    return operator is aten.lift_fresh.default or not (operator.is_view or torch.Tag.inplace_view in operator.tags)


def is_composite(operator: Any, args: Any) -> bool:
    """Autograd breaks such an operator up, except in inference mode. Whole, it hides what it aliases and writes."""
    if not isinstance(operator, torch._ops.OpOverload) or operator.namespace == "prim":
        return False
    if not torch.is_inference_mode_enabled() and not any(is_simple(arg) and arg.is_inference() for arg in args):
        return False
    name = operator.name()
    return bool(
        torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(name, _COMPOSITE)
    )


def in_parts(operator: Any, args: Any, kwargs: Any) -> Any:
    return operator._op_dk(_COMPOSITE, *args, **kwargs)


def is_simple(tensor: Any) -> bool:
    return isinstance(tensor, FakeTensor) and tensor.layout == torch.strided and not tensor._has_symbolic_sizes_strides


def given(tensor: Any, copy: bool) -> View:
    with unset_fake_temporarily():
        tensor = tensor.detach().clone() if copy else tensor
    return View(Given(tensor.untyped_storage().nbytes(), tensor.untyped_storage()), Layout.of(tensor))


def _frozen(leaf: Any) -> Any:
    if is_simple(leaf):
        return View.of(leaf)
    if isinstance(leaf, torch.Tensor) and tensors.is_plain(leaf):
        return given(leaf, copy=True)
    if isinstance(leaf, (torch.Tensor, *_SYMBOLS)):
        return View(
            Unknown(0, "was computed from a sparse, meta or symbolic value"), Layout(torch.uint8, 0, (0,), (1,))
        )
    return leaf


def record(operator: Any, args: Any, kwargs: Any, run: Callable[[], Any]) -> Any:
    packet, schema = operator.overloadpacket, operator._schema.arguments
    names = [each.name for each in schema]
    arguments = frozen_args, frozen_kwargs = tree_map(_frozen, (args, kwargs))
    live = dict(zip(names, args, strict=False)) | kwargs
    frozen = dict(zip(names, frozen_args, strict=False)) | frozen_kwargs
    if packet in _SHAPE_ONLY:
        template = frozen[names[0]]
        template.recipe = Recipe(template.recipe.size)
    written = [each.name for each in schema if each.alias_info and each.alias_info.is_write]
    if packet in _UPDATING_STATISTICS and live.get("training", True):
        written += ["running_mean", "running_var"]
    unread = names[:1] if packet in _OVERWRITING else [each.name for each in schema if each.is_out]
    read = _views([value for name, value in frozen.items() if name not in unread])
    gap = _UNINITIALISED if packet in _EMPTY else next(filter(None, (view.recipe.gap for view in read)), None)
    gap = _RANDOM if torch.Tag.nondeterministic_seeded in operator.tags else gap
    call = Call(operator, arguments, frozenset(view.recipe for view in _views([frozen.get(name) for name in written])))
    try:
        outputs = run()
    except DataDependentOutputException:  # `item` or `equal`, say
        if gap:
            raise
        return call.replay()

    files = frozenset().union(*(view.recipe.files for view in read))
    for name in written:
        for tensor, target in zip(tree_leaves(live.get(name)), tree_leaves(frozen.get(name)), strict=True):
            if is_simple(tensor):
                size, overwrites = tensor.untyped_storage().nbytes(), Layout.of(tensor) if name in unread else None
                recipe = Unknown(size, gap) if gap else _written(call, target, size, overwrites, files)
                recipes.assign(tensor.untyped_storage(), recipe)
    for index, tensor in enumerate(tree_leaves(outputs)):
        if is_simple(tensor) and not recipes.has_recipe(storage := tensor.untyped_storage()):
            computed = Computed(storage.nbytes(), call, index, Layout.of(tensor), files=files)
            recipes.assign(storage, Unknown(computed.size, gap) if gap and computed.size else computed)
    return outputs


def _views(tree: Any) -> list[View]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, View)]


def _written(call: Call, target: View, size: int, overwrites: Layout | None, files: frozenset[Any]) -> Recipe:
    layout = target.layout
    if call.operator.overloadpacket not in _OVERWRITING or layout.nbytes < size or 0 in layout.stride:
        return Written(size, target.recipe, call, overwrites, files=files | target.recipe.files)
    (_, *sources), kwargs = call.arguments
    source = sources[0] if call.operator is aten.copy_.default else None
    if isinstance(source, View) and (source.layout, source.recipe.size) == (layout, size):
        return source.recipe  # as `load_state_dict` mostly does
    blank = View(Recipe(size), layout)  # what was there no longer matters
    return Written(size, blank.recipe, Call(call.operator, ((blank, *sources), kwargs)), layout, files=files)
