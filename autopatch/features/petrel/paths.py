"""What the patches share: local stand-ins for paths that may be remote."""

import contextlib
import errno
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from autopatch import storage
from autopatch.features.petrel.strays import before_creating
from autopatch.storage.errors import error
from autopatch.storage.location import Location, locate

if TYPE_CHECKING:
    from autopatch.storage.draft import Draft

Function = Callable[..., Any]


def readable(path: Any) -> contextlib.AbstractContextManager[Any]:
    """A local copy if the path is remote, and otherwise the very same argument."""
    location = locate(path)
    return storage.native.local_copy(location) if location else contextlib.nullcontext(path)


def writable(path: Any) -> contextlib.AbstractContextManager[Any]:
    """If the path is remote, a local one that is uploaded at the end of the block."""
    if location := locate(path):
        return storage.native.local_file(location)
    before_creating(path)
    return contextlib.nullcontext(path)


def draft_of(file: Any, *, readers_too: bool = False) -> "Draft | None":
    """The remote file that a descriptor, or anything with a `fileno`, writes to. Free if none was ever opened."""
    if "drafts" not in vars(storage):
        return None
    descriptor = file.fileno() if hasattr(file, "fileno") else file
    return storage.drafts.of_descriptor(descriptor, readers_too=readers_too) if type(descriptor) is int else None


def unsupported(location: Location, what: str) -> OSError:
    return error(errno.ENOTSUP, location, f"a bucket has no {what}")
