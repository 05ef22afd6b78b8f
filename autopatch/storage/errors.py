"""Errors are a disk's: an `OSError` whose subclass follows from its errno, and whose filename is the location."""

import errno
import os

from autopatch.base import log
from autopatch.storage.location import Location


class BucketNotFoundError(FileNotFoundError):
    pass


class CredentialsError(PermissionError):
    """The server does not know the keys. A plain `PermissionError` refuses one action to a known user."""


def error(number: int, location: Location, reason: str = "") -> OSError:
    return OSError(number, reason or os.strerror(number), location.path)


def with_note(cause: OSError, note: str) -> OSError:
    """The same error, with more to say."""
    return type(cause)(cause.errno, f"{cause.strerror or cause}; {note}", cause.filename)


def means_absent(cause: OSError) -> bool:
    """Whether the server said that nothing is there, as opposed to our being unable to find out."""
    return cause.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EILSEQ)


def warn_of_missing_bucket(cause: OSError) -> None:
    """Where a caller turns the error into False or into no results."""
    if isinstance(cause, BucketNotFoundError):
        log.warning(str(cause.strerror))


def means_changed(cause: OSError) -> bool:
    """Whether the object that a request was pinned to has been replaced or deleted."""
    return cause.errno == errno.ESTALE
