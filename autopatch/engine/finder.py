"""Tells us just before and just after a watched library is imported.

Applying a patch needs wrapt, whose import costs ten times as much as starting Python. This finder lets a process that
never imports a watched library do without it.
"""

import _imp
import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class _Watcher:
    _watched: frozenset[str] = frozenset()

    def watch(self, names: frozenset[str]) -> None:
        self._watched = names
        if names and self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        elif not names and self in sys.meta_path:
            # A new list: an import that is walking the old one would skip a finder.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        raise NotImplementedError


class Listener(_Watcher):
    """Tells us that a watched module is being looked for. It is the only sign of an import that finds nothing."""

    def __init__(self, sought: "Callable[[str], None]") -> None:
        self._sought = sought

    def find_spec(self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None) -> None:
        if name not in self._watched:
            return
        # The callback imports, which under the global import lock could deadlock with another thread.
        try:
            _imp.release_lock()
        except RuntimeError:  # the caller is not the import system, and does not hold it
            self._sought(name)
            return
        try:
            self._sought(name)
        finally:
            _imp.acquire_lock()


class Finder(_Watcher):
    def __init__(self, before: "Callable[[str], None]", after: "Callable[[str], None]") -> None:
        self.before = before
        self.after = after
        self._asking: set[tuple[int, str]] = set()

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in self._watched or (question := (_thread.get_ident(), name)) in self._asking:
            return None
        self._asking.add(question)  # other hooks, wrapt's among them, ask every finder again
        try:
            for finder in list(sys.meta_path):
                spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(spec.loader, name, self)  # type: ignore[assignment]
                    return spec
            return None
        finally:
            self._asking.discard(question)


class _Loader:
    """The callbacks run here and not in `find_spec`, which holds the global import lock and also serves mere probes."""

    def __init__(self, loader: "Any", name: str, finder: Finder) -> None:
        self._loader = loader
        self._name = name
        self._finder = finder

    def __getattr__(self, attribute: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), attribute)

    def exec_module(self, module: "ModuleType") -> None:
        if module.__spec__ and module.__spec__.loader is self:  # type: ignore[comparison-overlap]
            module.__spec__.loader = module.__loader__ = self._loader
        self._finder.before(self._name)
        self._loader.exec_module(module)
        self._finder.after(self._name)
