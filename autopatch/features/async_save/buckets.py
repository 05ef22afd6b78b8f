"""fsspec, pyarrow and `petrel_client` reach a bucket through our storage layer, and not through `open` or `os`."""

from collections.abc import Iterator

from autopatch.engine.patch import setup
from autopatch.features.async_save import pending
from autopatch.storage import threads
from autopatch.storage.location import Location
from autopatch.storage.pending_writes import before_deleting, before_reading, before_writing


@setup()
def wait_to_fetch() -> Iterator[None]:
    """Wait for an object's write before any library reads, replaces, examines or lists it.

    Why: it would get the previous checkpoint, or be overwritten by this one.
    """
    before_reading.append(waiter := lambda location: pending.wait(pending.is_seen_by, location.url))
    before_writing.append(_wait_to_replace)
    yield
    before_reading.remove(waiter)
    before_writing.remove(_wait_to_replace)


def _wait_to_replace(location: Location) -> None:
    """A failure is not raised here, or the new content would be lost with the old."""
    if pending.writes and not threads.is_ours() and (place := pending.place_of(location.url)):
        pending.wait_quietly(place)


@setup()
def wait_to_delete_object() -> Iterator[None]:
    """Wait for the write before any library deletes an object.

    Why: it may be the previous checkpoint.
    """
    before_deleting.append(waiter := lambda location: pending.wait())
    yield
    before_deleting.remove(waiter)
