"""What `AUTOPATCH` names, and the manifests that say when each of its patches is loaded."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    from autopatch.engine.patch import Condition, Patch

START = "start-up"  # stands where a library's name would, for the modules that wait for none


class Manifest:
    """Modules of patches, named from `package`, and when to load each.

    at_start: loaded as soon as the feature is enabled.
    before_import, after_import: for each library, those to load just before its code runs, or once it has.
    when_sought: for each module, those to load when Python looks for it, whether or not it is there.
    includes: other manifests, whose patches count as this one's.
    unless: returns a reason to skip quietly, or None. It holds for the modules named here, not for those included.
    """

    def __init__(
        self,
        package: str = "",
        *,
        at_start: "Sequence[str]" = (),
        before_import: "Mapping[str, Sequence[str]] | None" = None,
        after_import: "Mapping[str, Sequence[str]] | None" = None,
        when_sought: "Mapping[str, Sequence[str]] | None" = None,
        includes: "Sequence[Manifest]" = (),
        unless: "Condition | None" = None,
    ) -> None:
        def full(names: "Sequence[str]") -> list[str]:
            return [f"{package}.{name}" if package else name for name in names]

        self.at_start = full(at_start)
        self.before_import = {library: full(names) for library, names in (before_import or {}).items()}
        self.after_import = {library: full(names) for library, names in (after_import or {}).items()}
        self.when_sought = {library: full(names) for library, names in (when_sought or {}).items()}
        self.conditions = dict.fromkeys(self.modules(), unless) if unless else {}
        for other in includes:
            self.at_start += other.at_start
            self.conditions |= other.conditions
            for ours, theirs in zip(self._tables(), other._tables(), strict=True):
                for library, names in theirs.items():
                    ours.setdefault(library, []).extend(names)

    def _tables(self) -> tuple[dict[str, list[str]], ...]:
        return self.before_import, self.after_import, self.when_sought

    def modules(self) -> dict[str, str]:
        """Each module of patches, with the first library that brings it in."""
        found = dict.fromkeys(self.at_start, START)
        for library, modules in (item for table in self._tables() for item in table.items()):
            for module in modules:
                found.setdefault(module, library)
        return found


class Feature(Manifest):
    """A named manifest, and `patches`, which are loaded already.

    Where several features wrap one function, the lowest `order` is outermost. `setting_problems` says what is wrong
    with the feature's variables. `yields_to` names a feature whose switching restarts this one.
    """

    def __init__(
        self,
        name: str,
        summary: str,
        package: str = "",
        *,
        order: int = 0,
        patches: "Sequence[Patch]" = (),
        setting_problems: "Callable[[], list[str]]" = list,
        yields_to: str = "",
        **manifest: "Any",
    ) -> None:
        super().__init__(package, **manifest)
        self.name, self.summary, self.order = name, summary, order
        self.patches, self.setting_problems, self.yields_to = patches, setting_problems, yields_to

    def libraries(self) -> list[str]:
        """The modules whose import concerns this feature."""
        patched = [module for patch in self.patches for module in patch.modules]
        return list(dict.fromkeys((*self.before_import, *self.after_import, *patched)))
