"""Keep `glob` and `walk` from hiding an outage.

They skip whatever raises an `OSError`. A script that then finds no checkpoint starts afresh, and overwrites them all.
"""

import contextlib
import copy
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from autopatch.storage.errors import means_absent, warn_of_missing_bucket, without_traceback

_Item = TypeVar("_Item")
_this_thread = threading.local()


class _Escape(Exception):
    """Carries an `OSError` past the standard library's handlers."""


@contextlib.contextmanager
def step() -> Iterator[None]:
    """Around a request that a search may make."""
    try:
        yield
    except OSError as cause:
        if getattr(_this_thread, "searching", False):
            if not means_absent(cause):
                raise _Escape(without_traceback(cause)) from None
            warn_of_missing_bucket(cause)
        raise


def strictly(search: Iterable[_Item]) -> Iterator[_Item]:
    results = iter(search)
    while True:
        outer, _this_thread.searching = getattr(_this_thread, "searching", False), True
        try:
            item = next(results)
        except StopIteration:
            return
        except _Escape as escape:
            raise copy.copy(escape.args[0]) from None  # the original would form a cycle with its carrier
        finally:
            _this_thread.searching = outer
        yield item


def ask(question: Callable[[], _Item]) -> _Item:
    """A search with one result."""
    return next(strictly(each() for each in [question]))
