"""How to get the real content of a fake tensor's storage. A recipe never changes; a write makes a new one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_map

from autopatch.compat.torch_export import outside_fake_mode, tree_leaves
from autopatch.export.fake_weights.checkpoints import Checkpoint
from autopatch.export.weights import tensors

Built = dict["Recipe", Any]  # the storages that one replay has made so far

_ATTRIBUTE = "_autopatch_recipe"


class Layout(NamedTuple):
    dtype: Any
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]

    @classmethod
    def of(cls, tensor: Any) -> "Layout":
        return cls(tensor.dtype, tensor.storage_offset(), tuple(tensor.shape), tensor.stride())

    def tensor_on(self, storage: Any) -> Any:
        return torch.empty(0, dtype=self.dtype).set_(storage, self.offset, self.shape, self.stride)

    @property
    def nbytes(self) -> int:
        return int(torch.Size(self.shape).numel() * self.dtype.itemsize)


@dataclass(eq=False)
class Recipe:
    """As it stands, uninitialised memory. Each subclass has a source for the content."""

    size: int
    files: frozenset[Checkpoint] = field(default=frozenset(), kw_only=True)  # all that the content depends on

    @property
    def why_unknown(self) -> str | None:
        """Why the content is not known, if it is not."""
        return None

    def build(self, built: Built) -> Any:
        if self not in built:
            built[self] = self._build(built)
        return built[self]

    def _build(self, built: Built) -> Any:
        return torch.UntypedStorage(self.size)


@dataclass(eq=False)
class View:
    """A tensor as it was at one moment."""

    recipe: Recipe
    layout: Layout

    @classmethod
    def of(cls, fake: Any) -> "View":
        storage = fake.untyped_storage()
        recipe = getattr(storage, _ATTRIBUTE, None)
        if recipe is None or recipe.size != storage.nbytes() or fake.is_conj() or fake.is_neg():
            recipe = Unknown(storage.nbytes(), "comes from no checkpoint that fake-weights could follow")
        return cls(recipe, Layout.of(fake))


@dataclass(eq=False)
class Unknown(Recipe):
    reason: str

    @property
    def why_unknown(self) -> str:
        return self.reason


@dataclass(eq=False)
class FromFile(Recipe):
    place: int | str  # in its one file: an offset, or the name of a record

    def _build(self, built: Built) -> Any:
        storage = torch.UntypedStorage(self.size)
        if self.size:
            next(iter(self.files)).read(self.place, tensors.bytes_of(storage))
        return storage


@dataclass(eq=False)
class FromMemory(Recipe):
    storage: Any

    def _build(self, built: Built) -> Any:
        return self.storage.cpu()


@dataclass(eq=False)
class Call:
    """An operator, with views for its tensors."""

    operator: Any
    arguments: Any
    writes: frozenset[Recipe] = frozenset()
    default_dtype: Any = field(default_factory=torch.get_default_dtype)

    def run(self, built: Built, in_place: Built) -> Any:
        """Whatever it writes to is a copy, unless that is in `in_place`: others may need it as it was."""
        own = {recipe: recipe.build(built).clone() for recipe in self.writes - in_place.keys()} | in_place

        def real(leaf: Any) -> Any:
            if isinstance(leaf, View):
                return leaf.layout.tensor_on(own[leaf.recipe] if leaf.recipe in own else leaf.recipe.build(built))
            return torch.device("cpu") if isinstance(leaf, torch.device) else leaf

        args, kwargs = tree_map(real, self.arguments)
        outer = torch.get_default_dtype()
        torch.set_default_dtype(self.default_dtype)
        try:
            return self.operator(*args, **kwargs)
        finally:
            torch.set_default_dtype(outer)

    def replay(self) -> Any:
        with (
            outside_fake_mode(),
            torch._C.DisableTorchFunction(),
            torch.no_grad(),
            torch.autocast("cpu", enabled=False),
        ):
            return self.run({}, {})


@dataclass(eq=False)
class Computed(Recipe):
    """One output of an operator."""

    call: Call
    index: int
    layout: Layout

    def _build(self, built: Built) -> Any:
        output = tree_leaves(self.call.run(built, {}))[self.index]
        if Layout.of(output) == self.layout and output.untyped_storage().nbytes() == self.size:
            return output.untyped_storage()
        return self.layout.tensor_on(torch.UntypedStorage(self.size)).copy_(output).untyped_storage()


@dataclass(eq=False)
class Written(Recipe):
    """What an in-place operator made of `before`."""

    before: Recipe
    call: Call
    overwrites: Layout | None  # if it does not read what it writes to

    def _steps(self) -> Iterator["Written"]:
        step: Recipe = self
        while isinstance(step, Written):
            yield step
            step = step.before

    @cached_property
    def why_unknown(self) -> str | None:
        """Unknown content becomes known once every part of it has been overwritten."""
        if not self.overwrites:
            return None  # it was known, or this would be an `Unknown`
        steps = list(self._steps())
        first = steps[-1].before
        parts = [step.overwrites for step in steps if step.overwrites]
        if not first.why_unknown or len(parts) < len(steps):
            return None
        if sum(part.nbytes for part in parts) >= self.size and len({part.dtype.itemsize for part in parts}) == 1:
            with outside_fake_mode():
                covered = torch.zeros(self.size // parts[0].dtype.itemsize, dtype=torch.bool, device="cpu")
                for part in parts:
                    covered.as_strided(part.shape, part.stride, part.offset).fill_(True)
                if covered.all():
                    return None
        return f"{first.why_unknown}, apart from some of its values"

    def _build(self, built: Built) -> Any:
        steps = list(self._steps())[::-1]
        storage = steps[0].before.build(built).clone()  # others may need it as it was
        for step in steps:
            step.call.run(built, {step.before: storage})
        return storage


def assign(storage: Any, recipe: Recipe) -> None:
    setattr(storage, _ATTRIBUTE, recipe)


def has_recipe(storage: Any) -> bool:
    return hasattr(storage, _ATTRIBUTE)


def is_dense_fake(tensor: Any) -> bool:
    return isinstance(tensor, FakeTensor) and tensor.layout == torch.strided and not tensor._has_symbolic_sizes_strides


def why_unknown(fake: Any) -> str | None:
    """None if it has real values, or else the reason, worded to follow the weight's name."""
    if not is_dense_fake(fake):
        return "is sparse or has symbolic sizes"
    recipe = View.of(fake).recipe
    # A constant start, such as a norm's ones, is as made up as a random one.
    is_untrained = isinstance(fake, torch.nn.Parameter) and fake.requires_grad and fake.numel() and not recipe.files
    return recipe.why_unknown or ("was never loaded from a checkpoint" if is_untrained else None)


def filled(fake: Any, name: str | None) -> Any:
    """The real tensor that a fake one stands for."""
    if reason := why_unknown(fake):
        raise RuntimeError(f"fake-weights: {name!r} {reason}")
    try:
        return Call(lambda tensor: tensor, ((View.of(fake),), {})).replay()
    except OSError as cause:
        raise RuntimeError(f"fake-weights: {name!r} cannot be filled in: {cause}") from cause
