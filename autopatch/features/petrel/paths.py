"""What the patches share: local stand-ins for paths that may be remote."""

import contextlib
import errno
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from autopatch import storage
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
    location = locate(path)
    return storage.native.local_file(location) if location else contextlib.nullcontext(path)


def draft_of(file: Any) -> "Draft | None":
    """The remote file that a descriptor writes to. Free in a process that has opened none."""
    if "drafts" not in vars(storage):
        return None
    if isinstance(file, int):
        return storage.drafts.of_descriptor(file)
    return storage.files.draft_under(file)


def unsupported(location: Location, what: str) -> OSError:
    return error(errno.ENOTSUP, location, f"a bucket has no {what}")
