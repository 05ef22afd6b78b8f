"""See what an iterator has yet to give, without drawing from it: a draw could run the program's code out of turn.

Nearly every sampler or generator ends in a loop over a list, and a list's iterator tells where it is.
"""

import gc
import itertools
from collections.abc import Sequence
from types import CellType, FrameType, GeneratorType
from typing import Any

from autopatch.features.petrel.torch.containers import plain

_OVER_LISTS: tuple[type, ...] = (type(iter([])), type(iter(())), type(iter(range(0))))
_WRAPPERS = (GeneratorType, FrameType, CellType, map, zip, enumerate, itertools.islice, itertools.chain)
_MOST_WRAPPERS = 64
_TRIES = 3


def lists_under(iterator: object) -> list[Any]:
    """The iterators over lists on which it draws. A generator shows them only while it is suspended."""
    found, wrappers = [], [iterator]
    for each in itertools.islice(wrappers, _MOST_WRAPPERS):
        if type(each) in _OVER_LISTS:
            found.append(each)
        for inner in gc.get_referents(each) if type(each) in _WRAPPERS else ():
            inners = inner[:_TRIES] if type(inner) is tuple and type(each) in (map, zip) else (inner,)
            wrappers += [one for one in inners if type(one) in _OVER_LISTS or type(one) in _WRAPPERS]
    return found


def place_of(iterator: Any) -> tuple[Sequence[Any], int]:
    """Of one of those: its list, and the position of the next item."""
    _, (items,), *position = iterator.__reduce__()
    return items if type(items) in (list, tuple, range) else (), (position[0] if position else 0) or 0


class Sampler:
    """The batches that a sampler will give. Only a list that has foretold the last one is believed."""

    def __init__(self, iterator: object) -> None:
        self.iterator = iterator
        self._foretold: list[tuple[Any, object]] = []  # by each list's iterator
        self._misses = 0

    def coming(self, drawn: tuple[Any, ...], count: int, every: int) -> list[object]:
        """About `count` indices of the batches after `drawn`, of which a worker gets every so many."""
        right = [each for each, batch in self._foretold if batch == drawn][:1]
        self._misses = 0 if right else self._misses + 1
        if not drawn or (self._misses > _TRIES and self._misses % _MOST_WRAPPERS > 1):
            return []
        self._foretold = [(each, _batch(each, len(drawn), 0)) for each in right or lists_under(self.iterator)]
        numbers = range(every - 1, every * -(-count // len(drawn)), every)
        return [index for each in right for number in numbers for index in _batch(each, len(drawn), number)]


def _batch(iterator: Any, length: int, number: int) -> tuple[Any, ...]:
    """The list holds indices, or whole batches."""
    items, position = place_of(iterator)
    if position < len(items) and type(items[position]) is list:
        return plain(items[position + number]) or () if position + number < len(items) else ()
    return plain(items[position + number * length : position + (number + 1) * length])  # type: ignore[no-any-return]
