"""Follow each operator under `FakeTensorMode`, and give the storages that it makes or changes their recipes."""

from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensor, unset_fake_temporarily
from torch.utils._pytree import tree_leaves, tree_map

from autopatch.features.fake_weights import recipes
from autopatch.features.fake_weights.recipes import Computed, Given, Layout, Recipe, Unknown, View, Written
from autopatch.features.weights import tensors

aten = torch.ops.aten

_UNINITIALISED = "was never initialised or loaded"
_RANDOM = "was initialised at random and never loaded"
_OVERWRITING = {aten.copy_, aten.fill_, aten.zero_}
_EMPTY = {aten.empty, aten.empty_like, aten.empty_strided, aten.empty_permuted, aten.new_empty, aten.new_empty_strided}
_SHAPE_ONLY = {aten.zeros_like, aten.ones_like, aten.full_like, aten.new_zeros, aten.new_ones, aten.new_full}
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def is_followed(operator: Any) -> bool:
    """A view shares its storage, and so its recipe."""
    if not isinstance(operator, torch._ops.OpOverload) or operator.namespace == "prim":
        return False
    return operator is aten.lift_fresh.default or not (operator.is_view or torch.Tag.inplace_view in operator.tags)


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
    arguments = tree_map(_frozen, (args, kwargs))
    packet = operator.overloadpacket
    views = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, View)]
    if packet in _SHAPE_ONLY:
        views[0].recipe = Recipe(views[0].recipe.size)
    read = views[1:] if packet in _OVERWRITING else views
    gap = _UNINITIALISED if packet in _EMPTY else next(filter(None, (view.recipe.gap for view in read)), None)
    gap = _RANDOM if torch.Tag.nondeterministic_seeded in operator.tags else gap
    try:
        outputs = run()
    except DataDependentOutputException:  # `item` or `equal`, say
        if gap:
            raise
        return recipes.replay(operator, *arguments)

    files = frozenset().union(*(view.recipe.files for view in read))
    for tensor in _written(operator, args, kwargs):
        storage, target = tensor.untyped_storage(), View.of(tensor)
        if gap or packet is aten.native_batch_norm:
            recipes.assign(storage, Unknown(storage.nbytes(), gap or "was updated by a run in training mode"))
        elif packet in _OVERWRITING:
            recipes.assign(storage, _overwritten(operator, arguments, files))
        else:
            recipes.assign(storage, Written(storage.nbytes(), target.recipe, operator, arguments, None, files=files))
    for index, tensor in enumerate(tree_leaves(outputs)):
        if is_simple(tensor) and not recipes.has_recipe(storage := tensor.untyped_storage()):
            computed = Computed(storage.nbytes(), operator, arguments, index, Layout.of(tensor), files=files)
            recipes.assign(storage, Unknown(computed.size, gap) if gap and computed.size else computed)
    return outputs


def _written(operator: Any, args: Any, kwargs: Any) -> list[Any]:
    schema = operator._schema.arguments
    named = dict(zip((each.name for each in schema), args, strict=False)) | kwargs
    names = [each.name for each in schema if each.alias_info and each.alias_info.is_write]
    if operator is aten.native_batch_norm.default and named["training"]:  # its schema does not tell
        names = ["running_mean", "running_var"]
    return list(filter(is_simple, tree_leaves([named.get(name) for name in names])))


def _overwritten(operator: Any, arguments: Any, files: frozenset[Any]) -> Recipe:
    (target, *sources), kwargs = arguments
    size, layout = target.recipe.size, target.layout
    if layout.nbytes < size or 0 in layout.stride:
        return Written(size, target.recipe, operator, arguments, layout, files=files | target.recipe.files)
    is_copy = operator is aten.copy_.default and isinstance(sources[0], View)
    if is_copy and (sources[0].layout, sources[0].recipe.size) == (layout, size):
        return sources[0].recipe  # as `load_state_dict` mostly does
    blank = View(Recipe(size), layout)  # what was there no longer matters
    return Written(size, blank.recipe, operator, ((blank, *sources), kwargs), layout, files=files)
