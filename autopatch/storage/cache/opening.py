"""Open an object with as little as possible: no request within the TTL, and no body if the cache has it."""

from contextvars import ContextVar

from autopatch.base import workspace
from autopatch.storage import pending_writes, threads
from autopatch.storage.cache import eviction, records
from autopatch.storage.cache.records import SMALL, Confirmation, Opened
from autopatch.storage.errors import ignoring, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores import download, objects, store_of
from autopatch.storage.stores.download import BLOCK
from autopatch.storage.stores.protocol import Object

must_ask = ContextVar("must_ask", default=False)


def afresh() -> threads.turned_on:
    """During the block each open asks the server. For edits and moves, which would lose a newer version."""
    return threads.turned_on(must_ask)


def is_small(version: Object) -> bool:
    """Files on the web have no records, so only an entry can keep more than their first block."""
    return version.size <= (BLOCK if version.location.is_web else SMALL)


def if_fresh(location: Location) -> Opened | None:
    """From the cache, if the server has confirmed it within the TTL."""
    known = records.load(location) if (seconds := workspace.cache_ttl()) else None
    if not known or not known.confirmation.holds(location, seconds):
        return None
    eviction.note_hit()
    return known


def confirmed(location: Location, length: int = BLOCK, known: Opened | None = None) -> Opened:
    """The present version. If the cache lacks it, one request brings it with up to `length` bytes."""
    pending_writes.wait(pending_writes.before_reading, location)
    confirmation = Confirmation.now(location)
    if known := known or records.load(location):
        # HEAD, because the answer to a conditional GET does not show whether the metadata has changed.
        with ignoring(means_no_object):
            if _is_same(present := objects.unless_tombstone(store_of(location).head(location)), known.version):
                opened = known._replace(version=present, confirmation=confirmation)
                if known.record_id:
                    records.confirm(opened)
                    eviction.note_hit()
                return opened
        records.remove(location)
    opened = Opened(*download.first_block(location, length), confirmation)
    _keep(opened)
    return opened


def whole(version: Object, first_bytes: bytes) -> bytes:
    """Of a small file."""
    if len(first_bytes) == version.size:
        return first_bytes
    confirmation = Confirmation.now(version.location)
    content = first_bytes + download.read_range(version, range(len(first_bytes), version.size))
    if not version.location.is_web:
        _keep(Opened(version, content, confirmation))
    return content


def _is_same(present: Object, known: Object) -> bool:
    """Some gateways give every object the same ETag."""

    def identity(version: Object) -> object:
        metadata = {name: value for name, value in version.attributes.items() if name.startswith("meta:")}
        return version.etag, version.size, version.uploaded_ns, metadata

    return identity(present) == identity(known)


def _keep(opened: Opened) -> None:
    if not is_small(opened.version):  # its entry has the rest
        opened = opened._replace(first_bytes=opened.first_bytes[:BLOCK])
    if opened.version.size <= workspace.cache_limit() // 2 and eviction.admits(len(opened.first_bytes)):
        records.add(opened)
