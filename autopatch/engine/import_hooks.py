"""Call a function once a module has been imported.

wrapt has such hooks too. But those of wrapt 1.14 run under its lock, where one that imports can deadlock with another
thread, and they leave the module with a loader that can read neither its source nor its data.
"""

import sys
import threading
from collections.abc import Callable

from autopatch.base import forks
from autopatch.engine.finder import Finder

# Never held while a hook runs. A name stays once its hooks have run, so the finder keeps its place in `sys.meta_path`.
_lock = threading.RLock()
forks.hold(_lock)
_waiting: dict[str, list[Callable[[], None]]] = {}


def when_imported(module: str, hook: Callable[[], None]) -> None:
    """At once, if the import has happened or begun."""
    with _lock:
        if sys.modules.get(module) is None:
            _waiting.setdefault(module, []).append(hook)
            _finder.watch(frozenset(_waiting))
            return
    hook()


def _run_hooks(module: str) -> None:
    with _lock:
        hooks, _waiting[module] = _waiting[module], []
    for hook in hooks:
        hook()


_finder = Finder(before=lambda module: None, after=_run_hooks)
