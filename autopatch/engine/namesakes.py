"""Tell a library from a module that only shares its name, such as a repository's own `datasets.py`.

The place of a module does not decide it: libraries are run from checkouts, and repositories are installed.
"""

import os
import sys
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder

from autopatch.engine import catalog


def why_not_the_library(module: str) -> str | None:
    """None if the imported `module` belongs to the library of its name, or if nothing says otherwise."""
    name = module.partition(".")[0]
    place = namesake_at(name, getattr(sys.modules.get(name), "__spec__", None))
    return place and f"{place} only shares the name of the library {name}"


def namesake_at(name: str, spec: ModuleSpec | None) -> str | None:
    """The file or folder of a top-level module, if it is not the library of that name."""
    if not isinstance(spec, ModuleSpec):
        return None
    folders = tuple(map(str, spec.submodule_search_locations or ()))
    place = folders[0] if folders else spec.origin if spec.has_location else None
    return None if place is None or _is_library(name, place, folders) else place


@cache
def _is_library(name: str, place: str, folders: tuple[str, ...]) -> bool:
    if place.endswith(tuple(EXTENSION_SUFFIXES)):  # a library that is one native module, as some builds of cv2 are
        return True
    parent = os.path.dirname(place)
    if name in sys.stdlib_module_names:
        return parent == os.path.dirname(getattr(os, "__file__", place))
    mark = catalog.library_marks().get(name)
    places = [parent] if mark == f"_{name}" and not folders else folders  # a library of one file has its mark beside it
    if mark is None or PathFinder.find_spec(mark, places):  # a dotted name could need its package imported
        return True
    from importlib.metadata import distributions

    # A version that has dropped the mark must not go unpatched in silence.
    return bool(folders) and any(True for _ in distributions(name=name, path=[parent]))
