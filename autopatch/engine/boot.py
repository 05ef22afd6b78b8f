"""Turn on what `AUTOPATCH` names when the interpreter starts."""

import os
import sys

from autopatch.base import log, settings, strict
from autopatch.engine import catalog, registry

_booted = False


def boot() -> None:
    global _booted
    if _booted:  # a virtual environment runs each .pth file twice
        return
    _booted = True
    if not catalog.split([os.environ["AUTOPATCH"]]):
        return
    site_spec = getattr(sys.modules.get("site"), "__spec__", None)
    if getattr(site_spec, "_initializing", False) and "sitecustomize" not in sys.modules:
        sys.meta_path.insert(0, _EndOfSite())
    else:
        _start()


class _EndOfSite:
    """Waits until every .pth file has run: wrapt or a plug-in may be on a path that a later one adds."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "sitecustomize":
            # A new list, because the import system is iterating over the old one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            _start()


def _start() -> None:
    try:
        try:
            _enable()
        except Exception as error:  # `site` would print it and go on, strict or not, and skip `sitecustomize`
            strict.problem(f"could not start: {type(error).__name__}: {error}")
    except SystemExit:
        os._exit(1)  # raised from a .pth file, it would be a "Fatal Python error"


def _enable() -> None:
    for problem in setting_problems():
        strict.problem(problem)
    selection = catalog.select([os.environ["AUTOPATCH"]])
    for problem in selection.problems:
        strict.problem(f"AUTOPATCH: {problem}")
    registry.enable(selection)


def setting_problems() -> list[str]:
    """What is wrong with the variables that the engine itself reads."""
    return settings.problems(log.check_level, lambda: settings.switch("AUTOPATCH_STRICT"))
