"""Enable features, import their libraries and write what became of them: `survey REPORT [--build] [NAME...]`.

`doctor` runs this in a process of its own, because a library may print or crash when it is imported.
"""

import json
import pkgutil
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

import autopatch
from autopatch import compat
from autopatch.base import versions
from autopatch.cli import driver
from autopatch.cli.findings import Finding
from autopatch.engine import catalog, registry
from autopatch.engine.describe import describe
from autopatch.engine.namesakes import namesake_at

_Imports = dict[str, tuple[str, str]]  # for each module: a level, and why it cannot be imported, if it cannot


def survey(asked: list[str], build: bool = False) -> Iterator[Finding]:
    """With nothing `asked`, of every feature."""
    _pass_over_namesakes()
    selection = catalog.select(asked or catalog.feature_names())
    selected = selection.features
    registry.enable(selection)
    driver.do_without(selected, build)

    imports = _import_all()
    if imports.get("torch_npu", ("ok",))[0] == "problem":
        imports["torch_npu"] = driver.judge(imports["torch_npu"][1], build, npu_is_on="npu" in selected)
    for module, (level, reason) in sorted(imports.items()):
        if "." not in module and module not in sys.stdlib_module_names:
            yield Finding("libraries", module, level, reason or versions.installed_version(module) or "installed")
    yield from _patches(list(selected), imports)
    if built_in := [name for name in selected if name in catalog.built_in_names()]:
        yield from _lost_abilities(built_in, asked, imports)


def _pass_over_namesakes() -> None:
    """A repository's datasets.py must not run. Its folder goes last; with no library to find first, it is blocked."""
    # Merely looking for pip makes setuptools give up its distutils, and older libraries then fail to import.
    known = catalog.library_marks().keys() - sys.modules.keys() - {"pip"}
    sys.path[:] = sorted(
        sys.path, key=lambda folder: any(namesake_at(name, PathFinder.find_spec(name, [folder])) for name in known)
    )
    sys.modules |= {name: None for name in known if namesake_at(name, find_spec(name))}  # type: ignore[misc]


def _import_all() -> _Imports:
    imports: _Imports = {}
    # Importing a library loads its patches, whose targets may be in further modules.
    while pending := [module for module in _wanted_modules() if module not in imports]:
        # Asked before any import, because a feature may hide a library that turns out to be broken.
        for library in pending:
            if "." not in library and not _is_installed(library):
                imports[library] = "ok", f"{library} is not installed"
        for module in pending:
            library_result = imports.get(module.partition(".")[0], ("ok", ""))
            imports[module] = library_result if library_result[1] else _import(module)
    return imports


def _wanted_modules() -> list[str]:
    modules = []
    for each in registry.features.values():
        modules += each.feature.libraries()
        modules += [target.partition(":")[0] for one in each.activations.values() for target in one.patch.targets]
    wanted = dict.fromkeys(part for module in modules for part in (module.partition(".")[0], module))
    # A broken torch_npu must be known as such before another library imports it.
    return sorted(wanted, key=lambda module: module not in ("torch", "torch_npu"))


def _is_installed(library: str) -> bool:
    return bool(sys.modules.get(library) or find_spec(library))


def _import(module: str) -> tuple[str, str]:
    try:
        __import__(module)
    except Exception as error:
        library, dot, _ = module.partition(".")
        if dot and isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            return "ok", f"this version of {library} has no {module}"
        # A part of a library may need a package that only its own users install.
        level = "note" if dot and isinstance(error, ImportError) else "problem"
        return level, f"{module} cannot be imported: {type(error).__name__}: {error}"
    return "ok", ""


def _patches(features: list[str], imports: _Imports) -> Iterator[Finding]:
    libraries = {one.name: one.library for name in features for one in describe(registry.features[name].feature)}
    for row in autopatch.status():
        if row.feature not in features:
            continue
        activation = registry.features[row.feature].activations.get(row.name)
        level, reason = "ok", row.reason
        if row.state == "failed" or (activation and activation.unsupported):
            level = "problem"
        elif row.state == "waiting":
            library = activation.patch.library if activation else libraries[row.name]
            reason = imports.get(library, ("", ""))[1] or reason
        yield Finding("patches", row.name, level, f"{row.state}: {reason}")


def _lost_abilities(features: list[str], asked: list[str], imports: _Imports) -> Iterator[Finding]:
    for ability in dict.fromkeys(_abilities(imports)):
        if (losers := [name for name in features if name in ability.features]) and (loss := ability.unmet()):
            # Whoever names a group, or nothing, may not want this feature at all.
            is_needed = ability.essential and any(name in asked for name in losers)
            yield Finding("abilities", ", ".join(losers), "problem" if is_needed else "note", loss)


def _abilities(imports: _Imports) -> Iterator[versions.Ability]:
    for module in pkgutil.iter_modules(compat.__path__):
        library = module.name.partition("_")[0]
        if _is_installed(library) and not (imports.get(library) or _import(library))[1]:
            values = vars(catalog.load_module(f"{compat.__name__}.{module.name}")).values()
            yield from (each for each in values if isinstance(each, versions.Ability))


if __name__ == "__main__":
    report, *words = sys.argv[1:]
    findings = survey([word for word in words if word != "--build"], build="--build" in words)
    Path(report).write_text(json.dumps(list(findings)))
