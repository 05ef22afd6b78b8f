"""The public functions."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from autopatch.engine import catalog, registry
from autopatch.engine.describe import describe
from autopatch.engine.feature import Feature
from autopatch.engine.namesakes import why_not_the_library
from autopatch.engine.patch import Patch


class PatchStatus(NamedTuple):
    name: str  # feature.patch
    feature: str
    state: str  # waiting, applied, skipped or failed
    reason: str
    doc: str  # what the patch does, and why it exists


# For each feature that an `enabled` block turned on, the blocks that are using it. Those of two threads need not nest.
_blocks: Counter[str] = Counter()


def _select(names: Sequence[str | Patch]) -> catalog.Selection:
    for name in names:
        if not isinstance(name, str | Patch):
            raise TypeError(f"expected a feature's name or a @patch function, not {name!r}")
    selection = catalog.select(name for name in names if not isinstance(name, Patch))
    if selection.problems:
        raise ValueError("; ".join(selection.problems))
    for patch in names:
        if isinstance(patch, Patch):
            feature = _feature_of(patch, selection)
            selection.features[feature.name] = feature
    return selection


def _feature_of(patch: Patch, selection: catalog.Selection) -> Feature:
    """The feature that holds just this patch. Patches made by one factory share a name, so it may be numbered."""
    taken = {name: each.feature for name, each in list(registry.features.items())} | selection.features
    name = stem = f"{patch.function.__module__}:{patch.name}"
    for feature in taken.values():
        if feature.name.startswith(stem) and patch in feature.patches:
            return feature
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return Feature(name, patch.doc, patches=[patch])


@contextmanager
def _switching(names: Collection[str]) -> Iterator[None]:
    """Around turning these features on or off. Those that yield to one are off meanwhile, and then start afresh."""
    yielding = catalog.Selection()
    for name, each in list(registry.features.items()):
        if each.feature.yields_to in names and name not in names:
            yielding.features[name] = each.feature
            yielding.left_out |= {patch for patch in each.left_out if patch.startswith(f"{name}.")}
    registry.disable(yielding.features)
    try:
        yield
    finally:
        registry.enable(yielding)


def _turn_on(selection: catalog.Selection) -> None:
    with _switching(selection.features.keys() - registry.features.keys()):
        registry.enable(selection)


def _turn_off(names: Collection[str]) -> None:
    with _switching(registry.features.keys() & names):
        registry.disable(names)


def enable(*names: str | Patch) -> None:
    """Turn features on in this process. Names are written as in `AUTOPATCH`; a `@patch` function stands for itself."""
    selection = _select(names)
    for name in selection.features:
        _blocks.pop(name, None)  # it now outlasts any block
    _turn_on(selection)


def disable(*names: str | Patch) -> None:
    """Turn features off and put the original objects back. With no name, all of them."""
    _turn_off(_select(names).features if names else list(registry.features))


@contextmanager
def enabled(*names: str | Patch) -> Iterator[None]:
    """Turn features on for a block. Those that were on before it stay on."""
    selection = _select(names)
    fresh = selection.features.keys() - registry.features.keys()
    # The end of the block undoes whole features, so it leaves out no patch of one that was already on.
    selection.left_out = {name for name in selection.left_out if name.rpartition(".")[0] in fresh}
    held = fresh | (selection.features.keys() & _blocks.keys())
    _blocks.update(held)
    try:
        _turn_on(selection)
        yield
    finally:
        for name in held & _blocks.keys():
            _blocks[name] -= 1
            if not _blocks[name]:
                del _blocks[name]
                _turn_off([name])


def status() -> list[PatchStatus]:
    """Every patch of every enabled feature."""
    return [row for each in list(registry.features.values()) for row in _status_of(each)]


def _status_of(enabled: registry.EnabledFeature) -> Iterator[PatchStatus]:
    for each in describe(enabled.feature):
        if activation := enabled.activations.get(each.name):
            state, reason = activation.state, activation.reason
        elif each.name in enabled.left_out:
            state, reason = "skipped", registry.LEFT_OUT
        elif each.module in enabled.failed_modules:
            state, reason = "failed", enabled.failed_modules[each.module]
        elif namesake := why_not_the_library(each.library):
            state, reason = "skipped", namesake
        elif each.module in _too_late(enabled.feature):
            state, reason = "skipped", f"{each.library} was imported before the feature was enabled"
        else:
            state, reason = "waiting", f"{each.library} has not been imported"
        yield PatchStatus(each.name, enabled.feature.name, state, reason, each.doc)


def _too_late(feature: Feature) -> set[str]:
    early = feature.before_import
    return {module for library, modules in early.items() if library in sys.modules for module in modules}
