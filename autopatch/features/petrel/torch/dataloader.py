"""Show the read-ahead what a DataLoader is about to read. The program's own code is called just as without this."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch.utils.data import Subset, dataloader

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.torch import iterators
from autopatch.features.petrel.torch.containers import plain
from autopatch.features.petrel.torch.dataset_fields import DatasetFields
from autopatch.storage.ahead import planning
from autopatch.storage.ahead.batches import Batches
from autopatch.storage.ahead.runs import Lists
from autopatch.storage.ahead.window import MOST_AHEAD

_PLAN, _SAMPLER, _COMING, _LISTS = (f"_autopatch_{name}" for name in ("plan", "sampler", "coming", "lists"))
_arrived: list[object] = []  # in a worker: the indices that will follow the batch that it has just been sent


@patch("torch.utils.data._utils.fetch:_MapDatasetFetcher.fetch")
def read_batch_ahead(original: Function, self: Any, /, possibly_batched_index: Any) -> Any:
    """Fetch the files of a batch side by side, once its first samples have shown which files those are.

    Why: unpatched, each file waits for a round trip of its own.
    """
    batch, own = possibly_batched_index, vars(self)
    indices = plain(batch if self.auto_collation else [batch])
    coming, _arrived[:] = own.pop(_COMING, None) or _arrived[:], ()
    if type(indices) is not tuple or not indices:
        return original(self, batch)
    plan = own.get(_PLAN) or own.setdefault(_PLAN, Batches(DatasetFields(self.dataset)))
    planning.begin_batch(plan, list(indices), coming)
    plan.position = None if self.auto_collation else 0
    if self.auto_collation and _only_iterates(self.dataset):
        batch = _followed(batch, plan)
    outer, planning.current.plan = planning.current.plan, plan
    try:
        return original(self, batch)
    finally:
        planning.current.plan = outer
        planning.end_batch(plan)


def _only_iterates(dataset: Any) -> bool:
    """Whether the indices reach no `__getitems__` but torch's own, which takes them one by one."""
    if type(dataset) is Subset:
        dataset = dataset.dataset
    kinds = type(dataset).__mro__
    has_it = any(name in vars(kind) for kind in kinds for name in ("__getitems__", "__getattr__"))
    return not has_it and "__getitems__" not in getattr(dataset, "__dict__", ())


def _followed(batch: Sequence[Any], plan: Batches) -> Iterator[Any]:
    for plan.position, index in enumerate(batch):
        yield index
    plan.position = None  # a `collate_fn` may open the files


@patch("torch.utils.data.dataloader:_BaseDataLoaderIter._next_index")
def read_next_batches_ahead(original: Function, self: Any, /) -> Any:
    """Tell whoever reads a batch which samples it gets next. The sampler is looked into, and never drawn from early.

    Why: the first files of each batch would still wait, and with batches of one, all files.
    """
    batch, own = original(self), vars(self)
    has_workers = type(self) is dataloader._MultiProcessingDataLoaderIter
    if self._dataset_kind != dataloader._DatasetKind.Map or not (has_workers or "_dataset_fetcher" in own):
        return batch
    if _SAMPLER not in own or own[_SAMPLER].iterator is not self._sampler_iter:
        own[_SAMPLER] = iterators.Sampler(self._sampler_iter)
    drawn = plain(batch if self._auto_collation else [batch])
    if type(drawn) is not tuple or not own.get("_in_order", True):  # or any worker may get the next batch
        return batch
    coming = own[_SAMPLER].coming(drawn, MOST_AHEAD, every=self._num_workers or 1)
    if has_workers:
        return _WithComing(batch, coming) if coming else batch
    vars(self._dataset_fetcher)[_COMING] = coming
    return batch


class _WithComing:
    """Goes to a worker in a batch's place, and arrives as that batch."""

    def __init__(self, batch: Any, coming: list[object]) -> None:
        self._arguments = batch, coming

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, self._arguments


def _arrive(batch: Any, coming: list[object]) -> Any:
    _arrived[:] = coming
    return batch


@patch("torch.utils.data._utils.fetch:_IterableDatasetFetcher.fetch")
def read_list_ahead(original: Function, self: Any, /, possibly_batched_index: Any) -> Any:
    """Fetch files ahead along the list that an iterable data set is going through.

    Why: unpatched, each file waits for a round trip of its own.
    """
    own = vars(self)
    if _PLAN not in own:
        dataset, lists = self.dataset, own.setdefault(_LISTS, [])
        own[_PLAN] = Lists(lambda: _lists_of(dataset, lists))
    if own[_PLAN].is_searching:
        own[_LISTS][:] = iterators.lists_under(self.dataset_iter)
    outer, planning.current.plan = planning.current.plan, own[_PLAN]
    try:
        return original(self, possibly_batched_index)
    finally:
        planning.current.plan = outer


def _lists_of(dataset: Any, under_its_iterator: list[Any]) -> list[tuple[DatasetFields, int]]:
    places = [*map(iterators.place_of, under_its_iterator), (dataset, 0)]
    return [(DatasetFields(items, wraps=False), max(position - 1, 0)) for items, position in places]
