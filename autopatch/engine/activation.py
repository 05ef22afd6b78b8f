"""One patch of one enabled feature: waits for its modules, applies it, undoes it."""

import atexit
import sys
import threading
from collections.abc import Iterator
from functools import partial
from types import ModuleType

import wrapt

from autopatch.base import forks, log, strict, versions
from autopatch.engine import slots
from autopatch.engine.feature import Feature
from autopatch.engine.import_hooks import when_imported
from autopatch.engine.namesakes import why_not_the_library
from autopatch.engine.patch import Condition, Patch
from autopatch.engine.warning_frames import show_at_caller

_SHOW_WARNING = "warnings:_showwarnmsg"

# Never held during an import: the importing thread may be waiting for it.
_lock = threading.RLock()
forks.hold(_lock)


@atexit.register
def _keep_our_modules_whole() -> None:
    """Python ends by emptying the modules in `sys.modules`, while finalizers still call patches. It spares a proxy."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "autopatch" and type(module) is ModuleType:
            sys.modules[name] = wrapt.ObjectProxy(module)  # type: ignore[assignment]


class Activation:
    def __init__(self, feature: Feature, patch: Patch, unless: Condition | None) -> None:
        self.feature = feature
        self.patch = patch
        self.name = f"{feature.name}.{patch.name}"
        self.state = "waiting"
        self.reason = f"{patch.library} has not been imported"
        self.unsupported = False  # skipped because of the library's version
        self._conditions = [each for each in (unless, patch.unless) if each]
        self._rank = (feature.order if patch.order is None else patch.order, self.name)
        self._locations = (*patch.targets, *patch.aliases)
        self._setup: Iterator[None] | None = None

    def arm(self) -> None:
        """Apply the patch to the modules that are imported, and to the others when they are."""
        if not self._locations:
            self._apply("")
        for module in self.patch.modules:
            when_imported(module, partial(self._on_import, module))

    def stop(self, state: str, reason: str) -> None:
        with _lock:
            self.state, self.reason = state, reason
            slots.remove([*self._locations, _SHOW_WARNING], self._rank)
            setup, self._setup = self._setup, None
        if setup:
            next(setup, None)
        log.info(f"{self.name}: {state}: {reason}")

    def _on_import(self, name: str) -> None:
        if name.partition(".")[0] not in sys.modules:  # a part that a failed import of its package left behind
            return
        # Waits if another thread is still running the module's code. Unlike `import_module`, it survives a cycle.
        __import__(name)
        if not (namesake := why_not_the_library(name)):
            self._apply(name)
        elif self.state == "waiting":  # not skipped for good: another of the patch's modules may be a library's
            self.reason = namesake

    def _apply(self, module: str) -> None:
        if self.state not in ("waiting", "applied"):
            return
        try:
            if self.state == "waiting" and self._skips():
                return
            if self.patch.wraps:
                self._wrap(module)
            elif self._setup is None:
                self._setup = self.patch.function()
                next(self._setup)
                self._applied()
        except Exception as error:  # raised from here, it would fail the user's import
            self.stop("failed", f"{type(error).__name__}: {error}")
            strict.problem(f"{self.name} could not be applied: {self.reason}")

    def _skips(self) -> bool:
        if reason := next(filter(None, (unless() for unless in self._conditions)), None):
            self.stop("skipped", reason)
        elif reason := self.patch.requires and versions.unmet(self.patch.requires):
            self.unsupported = True
            self.stop("skipped", reason)
            strict.problem(f"{self.feature.name} is skipping patches: {reason}")
        return bool(reason)

    def _wrap(self, module: str) -> None:
        for location in self._locations:
            if location.partition(":")[0] != module:
                continue
            is_target = location in self.patch.targets
            if not slots.exists(location) and not is_target:  # asked outside the lock: a lazy module may import
                continue
            with _lock:
                if self.state in ("waiting", "applied"):
                    slots.install(location, self._locations, self._rank, self.patch.function)
                    slots.install(_SHOW_WARNING, (), self._rank, show_at_caller)
                    if is_target:
                        self._applied()

    def _applied(self) -> None:
        if self.state == "waiting":
            self.state = "applied"
            self.reason = f"wraps {', '.join(self.patch.targets)}" if self.patch.wraps else "set up"
            log.debug(f"{self.name}: applied")
