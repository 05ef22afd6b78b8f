"""The enabled features of this process."""

import sys

from autopatch.base import strict
from autopatch.engine.catalog import Selection, load_module
from autopatch.engine.feature import Feature
from autopatch.engine.finder import Finder, Listener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from autopatch.engine.activation import Activation
    from autopatch.engine.patch import Condition, Patch

LEFT_OUT = "left out by name"


class EnabledFeature:
    def __init__(self, feature: Feature, left_out: set[str]) -> None:
        self.feature = feature
        self.left_out = left_out
        self.activations: dict[str, Activation] = {}  # by full patch name
        self.failed_modules: dict[str, str] = {}  # with the reason

    def start(self) -> None:
        for problem in self.feature.setting_problems():
            strict.problem(problem)
        self._activate(self.feature.patches)
        self.load(self.feature.at_start)
        for library, modules in self.feature.after_import.items():
            if sys.modules.get(library) is not None and not _is_namesake(library):
                load_module(library)  # waits, if another thread is still importing it
                self.load(modules)
        for library, modules in self.feature.when_sought.items():
            if library in sys.modules:
                self.load(modules)

    def imported(self, library: str) -> None:
        # Import hooks fire once, but a library may be reloaded.
        self._activate(patch for patch in self.feature.patches if library in patch.modules)
        self.load(self.feature.after_import.get(library, ()))

    def load(self, modules: "Iterable[str]") -> None:
        for name in modules:
            try:
                from autopatch.engine.patch import patches_in

                module = load_module(name)
                patches = patches_in(module)
                if not patches:
                    raise ImportError(f"{name} was imported before the library that it patches")
                self._activate(patches, self.feature.conditions.get(name))
            except Exception as error:
                self.failed_modules[name] = reason = f"{type(error).__name__}: {error}"
                strict.problem(f"{self.feature.name} could not load its patches in {name}: {reason}")

    def _activate(self, patches: "Iterable[Patch]", unless: "Condition | None" = None) -> None:
        for patch in patches:
            from autopatch.engine.activation import Activation

            fresh = Activation(self.feature, patch, unless)
            activation = self.activations.setdefault(fresh.name, fresh)
            if activation.patch is not patch:
                strict.problem(f"two patches are named {fresh.name}; the second is ignored")
            elif activation.name in self.left_out:
                activation.stop("skipped", LEFT_OUT)
            else:
                activation.arm()  # again, if the library was reloaded

    def leave_out(self, names: set[str]) -> None:
        self.left_out |= names
        for name in names & self.activations.keys():
            self.activations[name].stop("skipped", LEFT_OUT)

    def stop(self) -> None:
        for activation in reversed(list(self.activations.values())):
            activation.stop("skipped", "disabled")


features: dict[str, EnabledFeature] = {}


def _is_namesake(library: str) -> bool:
    from autopatch.engine.namesakes import why_not_the_library

    return bool(why_not_the_library(library))


def _before_import(library: str) -> None:
    if not _is_namesake(library):
        for each in _in_order():
            each.load(each.feature.before_import.get(library, ()))


def _after_import(library: str) -> None:
    if not _is_namesake(library):
        for each in _in_order():
            each.imported(library)


def _sought(library: str) -> None:
    for each in _in_order():
        each.load(each.feature.when_sought.get(library, ()))


def _in_order() -> list[EnabledFeature]:
    return sorted(features.values(), key=lambda each: (each.feature.order, each.feature.name))


_finder = Finder(_before_import, _after_import)
_listener = Listener(_sought)


def _watch() -> None:
    enabled = [each.feature for each in features.values()]
    _finder.watch(frozenset().union(*[feature.libraries() for feature in enabled]))
    _listener.watch(frozenset().union(*[feature.when_sought for feature in enabled]))


def is_enabled(name: str) -> bool:
    return name in features


def enable(selection: Selection) -> None:
    for each in _in_order():
        each.leave_out(selection.left_out)
    fresh = [EnabledFeature(feature, set(selection.left_out)) for feature in selection.features.values()]
    # All are entered before any starts, so that one can ask whether another is on.
    fresh = [each for each in fresh if features.setdefault(each.feature.name, each) is each]
    _watch()
    for each in _in_order():
        if each in fresh:
            each.start()


def disable(names: "Iterable[str]") -> None:
    for name in names:
        if enabled := features.pop(name, None):
            enabled.stop()
    _watch()
