"""Fetch a folder's files side by side, before a library asks for them one after another."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from autopatch.base import workspace
from autopatch.storage.cache.entry import Entry
from autopatch.storage.fs import listing_cache, lookup, tree
from autopatch.storage.location import Location
from autopatch.storage.stores import download
from autopatch.storage.stores.protocol import Object
from autopatch.storage.workers import for_each
from autopatch.storage.writes import drafts

_MOST_NAMES = 1000
_AT_ONCE = 16


@contextlib.contextmanager
def reading(folder: Location, likely: re.Pattern[str]) -> Iterator[None]:
    """During the block, one listing says what is in the folder. The `likely` names are opened ahead."""
    names: dict[str, bool] = {}
    with contextlib.suppress(OSError):  # the block will meet the error itself, or can do without a listing
        if listing_cache.kind_of(folder) != "folder" and not drafts.inside(folder):
            names = dict(islice(tree.entries(folder, follow=False), _MOST_NAMES))
    if not 0 < len(names) < _MOST_NAMES:
        yield
        return
    token = listing_cache.current.set(listing_cache.Listing(folder.url, names))
    try:
        _open_all([folder.child(name) for name in names if likely.fullmatch(name) and not names[name]][:_AT_ONCE])
        yield
    finally:
        listing_cache.current.reset(token)


@contextlib.contextmanager
def listing_of(folder: Location, names: Sequence[str]) -> Iterator[None]:
    """For a folder that cannot be listed. During the block a listing shows those of these files that exist."""
    found = {}

    def look_for(name: str) -> None:
        with lookup.if_allowed_to_list():  # a bucket behind the server may answer 403 for what it lacks
            found[name] = lookup.is_file(folder.child(name))

    for_each(look_for, names, _AT_ONCE)
    listing = listing_cache.Listing(folder.url, {name: False for name in names if found.get(name)}, is_whole=False)
    token = listing_cache.current.set(listing)
    try:
        yield
    finally:
        listing_cache.current.reset(token)


def into_cache(locations: Sequence[Location]) -> None:
    """As many as the cache can hold. Each gets connections in proportion to its size."""
    room = workspace.cache_limit()
    wanted = [each for each in _open_all(locations) if (room := room - each[0].size) >= 0]
    total = sum(version.size for version, _ in wanted) or 1

    def fetch(opened: tuple[Object, bytes]) -> None:
        with Entry(*opened) as entry:
            entry.fetch(threads=max(2, -(-download.THREADS * entry.version.size // total)))

    for_each(fetch, wanted, _AT_ONCE)


def _open_all(locations: Sequence[Location]) -> list[tuple[Object, bytes]]:
    remembered = listing_cache.current.get()
    opened = remembered.opened if remembered else {}

    def open_one(location: Location) -> None:
        with contextlib.suppress(FileNotFoundError):  # whoever needs the file will say so
            opened[location.url] = download.first_block(location)

    for_each(open_one, [each for each in locations if each.url not in opened], _AT_ONCE)
    return [opened[each.url] for each in locations if each.url in opened]
