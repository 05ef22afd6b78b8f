"""Errors are a disk's: an `OSError` whose subclass follows from its errno, and whose filename is the location."""

import errno
from collections.abc import Callable
from typing import TypeVar

from autopatch.base import log
from autopatch.base.originals import os
from autopatch.storage.location import Location

_Result = TypeVar("_Result")
_TRIES_WHILE_REPLACED = 20

# Kinds of error, where the errno is not enough
NO_BUCKET = "no bucket"
NOT_UNDERSTOOD = "not understood"
RESENT = "resent"  # the request went out more than once, so an earlier try may have worked
INFERRED = "inferred"  # an ENOENT for which the server has only said "forbidden"
BAD_CREDENTIALS = "bad credentials"  # any other EACCES refuses one action to a user whom the server knows


def error(number: int, location: Location, reason: str = "", kind: str = "") -> OSError:
    failure = OSError(number, reason or os.strerror(number), location.path)
    vars(failure)["_kind"] = kind  # not a subclass: tracebacks and `type` are to show a disk's errors
    return failure


def kind_of(cause: OSError) -> str:
    return getattr(cause, "_kind", "")


def with_note(cause: OSError, note: str) -> OSError:
    """The same error, with more to say."""
    return type(cause)(cause.errno, f"{cause.strerror or cause}; {note}", cause.filename)


def without_traceback(cause: OSError) -> OSError:
    """For a `contextmanager` that catches an error and does not raise it again.

    Python 3.12 and 3.13 leave its traceback in a cycle that holds the program's frames, and so its open files.
    """
    return cause.with_traceback(None)


def means_no_object(cause: OSError) -> bool:
    """The bucket is there, and the key is not."""
    return cause.errno == errno.ENOENT and kind_of(cause) != NO_BUCKET


def means_absent(cause: OSError) -> bool:
    """Whether the server said that nothing is there, as opposed to our being unable to find out."""
    return cause.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.EILSEQ)


def warn_of_missing_bucket(cause: OSError) -> None:
    """Where a caller turns the error into False or into no results."""
    if kind_of(cause) == NO_BUCKET:
        log.warning(str(cause.strerror))


def means_changed(cause: OSError) -> bool:
    """Whether the object that a request was pinned to has been replaced or deleted."""
    return cause.errno == errno.ESTALE


def unsupported(location: Location, what: str) -> OSError:
    return error(errno.ENOTSUP, location, f"{'a web server' if location.is_web else 'a bucket'} has no {what}")


def check_writable(location: Location) -> None:
    """Before any request, and before any byte is spooled."""
    if location.is_web:
        raise error(errno.EROFS, location, "a web address can only be read")


class ignoring:
    """Like `contextlib.suppress`, for the `OSError`s that meet a condition. A missing bucket still gets its warning."""

    def __init__(self, condition: Callable[[OSError], bool]) -> None:
        self._condition = condition

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, cause: object, trace: object) -> bool:
        if isinstance(cause, OSError) and self._condition(cause):
            warn_of_missing_bucket(cause)
            return True
        return False


def until_unchanged(use: Callable[[], _Result]) -> _Result:
    """For work that looks an object up and then needs all of it. Any one version will do."""
    for _ in range(_TRIES_WHILE_REPLACED - 1):
        with ignoring(means_changed):
            return use()
    return use()
