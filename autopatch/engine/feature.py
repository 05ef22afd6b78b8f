"""What `AUTOPATCH` names."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from autopatch.engine.patch import Patch


class Feature:
    """A set of patches.

    `after_import` maps a library to the modules of patches to load once it is imported, and `before_import` to those
    to load just before its code runs. `patches` are already loaded. Where several features wrap one function, the
    lowest `order` is outermost. `setting_problems` says what is wrong with the feature's variables.
    """

    def __init__(
        self,
        name: str,
        summary: str,
        *,
        order: int = 0,
        after_import: Mapping[str, Sequence[str]] | None = None,
        before_import: Mapping[str, Sequence[str]] | None = None,
        patches: Sequence[Patch] = (),
        setting_problems: Callable[[], list[str]] = list,
    ) -> None:
        self.name = name
        self.summary = summary
        self.order = order
        self.after_import = after_import or {}
        self.before_import = before_import or {}
        self.patches = patches
        self.setting_problems = setting_problems

    def modules(self) -> dict[str, str]:
        """Each module of patches, with the first library that brings it in."""
        found: dict[str, str] = {}
        for library, modules in (*self.before_import.items(), *self.after_import.items()):
            for module in modules:
                found.setdefault(module, library)
        return found

    def libraries(self) -> list[str]:
        """The modules whose import concerns this feature."""
        patched = [module for patch in self.patches for module in patch.modules]
        return list(dict.fromkeys((*self.before_import, *self.after_import, *patched)))


def canonical(name: str) -> str:
    return name.lower().replace("_", "-")
