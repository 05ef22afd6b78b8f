"""A bar for long transfers: on a terminal, from one rank."""

import sys
import threading
import time
from functools import cache
from typing import Any

from autopatch.base import forks, log
from autopatch.base.originals import os
from autopatch.storage import threads
from autopatch.storage.location import Location

_DELAY_SECONDS = 2
_RANK_VARIABLES = ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "LOCAL_RANK")


class Progress:
    def __init__(self, verb: str, location: Location, total: int | None = None) -> None:
        self._options = {"desc": f"{verb} {ascii(location.name)[1:-1]}", "total": total}
        self._is_shown = _has_audience()
        self._bar: Any = None
        self._count = 0
        self._due = time.monotonic() + _DELAY_SECONDS  # older versions of tqdm have no `delay`
        self._lock = threading.RLock()

    def add(self, count: int) -> None:
        """From any thread."""
        with self._lock:
            self._count += count
            if not self._is_shown or time.monotonic() < self._due:
                return
            if self._bar is None:
                self._bar = _bar_class()(**self._options, initial=self._count, unit="B", unit_scale=True)
            else:
                self._bar.update(count)

    def close(self) -> None:
        with self._lock:
            self._is_shown = False
            if self._bar is not None:
                self._bar.close()


def _has_audience() -> bool:
    rank = next((os.environ[name] for name in _RANK_VARIABLES if os.environ.get(name)), "0")
    if rank not in ("0", "-1") or not log.shows("warning") or threads.is_in_background():
        return False
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):
        return False


@cache
def _bar_class() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # no thread of its own, and no lock between processes

    Bar.set_lock(threading.RLock())
    return Bar


forks.in_child(_bar_class.cache_clear)
