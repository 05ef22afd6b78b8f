"""fsspec, pyarrow and `petrel_client` reach a bucket through our storage layer, and not through `open` or `os`."""

from collections.abc import Iterator

from autopatch.engine.patch import setup
from autopatch.features.async_save import pending
from autopatch.storage.pending_writes import before_deleting, before_reading


@setup()
def wait_to_fetch() -> Iterator[None]:
    """Wait for an object's write before any library reads, examines or lists it.

    Why: it would get the previous checkpoint.
    """
    before_reading.append(waiter := lambda location: pending.wait(pending.is_seen_by, location.url))
    yield
    before_reading.remove(waiter)


@setup()
def wait_to_delete_object() -> Iterator[None]:
    """Wait for the write before any library deletes an object.

    Why: it may be the previous checkpoint.
    """
    before_deleting.append(waiter := lambda location: pending.wait())
    yield
    before_deleting.remove(waiter)
