"""Enable features, import their libraries and write what became of each patch: `survey REPORT NAME...`.

`doctor` runs this in a process of its own, because a library may print or crash when it is imported.
"""

import json
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

import autopatch
from autopatch.cli.findings import Finding
from autopatch.engine import catalog, registry, versions
from autopatch.engine.describe import describe
from autopatch.engine.namesakes import namesake_at


def _import(module: str) -> tuple[str, str]:
    """The level of the finding, and why the module cannot be imported. No reason if it can."""
    try:
        __import__(module)
    except Exception as error:
        # A part of a library may need a package that only its own users install.
        level = "note" if "." in module and isinstance(error, ImportError) else "problem"
        return level, f"{module} cannot be imported: {type(error).__name__}: {error}"
    return "ok", ""


def _wanted_modules() -> list[str]:
    modules = []
    for each in registry.features.values():
        modules += each.feature.libraries()
        modules += [target.partition(":")[0] for one in each.activations.values() for target in one.patch.targets]
    return list(dict.fromkeys(part for module in modules for part in (module.partition(".")[0], module)))


def survey(names: list[str]) -> Iterator[Finding]:
    # A repository's own datasets.py must not run. Its folder goes last; with no library to find first, it is blocked.
    known = catalog.library_marks().keys() - sys.modules.keys()
    sys.path[:] = sorted(
        sys.path, key=lambda folder: any(namesake_at(name, PathFinder.find_spec(name, [folder])) for name in known)
    )
    sys.modules |= {name: None for name in known if namesake_at(name, find_spec(name))}  # type: ignore[misc]

    registry.enable(catalog.select(names))
    imports: dict[str, tuple[str, str]] = {}
    # Importing a library loads its patches, whose targets may be in further modules.
    while pending := [module for module in _wanted_modules() if module not in imports]:
        # Asked before any import, because a feature may hide a library that turns out to be broken.
        for library in pending:
            if "." not in library and not (sys.modules.get(library) or find_spec(library)):
                imports[library] = "ok", f"{library} is not installed"
        for module in pending:
            library_result = imports.get(module.partition(".")[0], ("ok", ""))
            imports[module] = library_result if library_result[1] else _import(module)

    for module, (level, reason) in sorted(imports.items()):
        if "." not in module and module not in sys.stdlib_module_names:
            yield Finding("libraries", module, level, reason or versions.installed_version(module) or "installed")

    libraries = {one.name: one.library for each in registry.features.values() for one in describe(each.feature)}
    for row in autopatch.status():
        activation = registry.features[row.feature].activations.get(row.name)
        level, reason = "ok", row.reason
        if row.state == "failed" or (activation and activation.unsupported):
            level = "problem"
        elif row.state == "waiting":
            library = activation.patch.library if activation else libraries[row.name]
            reason = imports.get(library, ("", ""))[1] or reason
        yield Finding("patches", row.name, level, f"{row.state}: {reason}")


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(list(survey(sys.argv[2:]))))
