import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec

from autopatch.engine.patch import setup

_NAME = "petrel_client"
_FOLDER = os.path.join(os.path.dirname(__file__), _NAME)


class _LastResort:
    """Stands behind the other finders, so a real SDK wins even if its folder joins `sys.path` later."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != _NAME:
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, os.path.join(_FOLDER, "__init__.py"))


@setup()
def petrel_client() -> Iterator[None]:
    """Provide `petrel_client` where the Petrel SDK is not installed.

    Why: mmengine and many research repositories import it, and it is not on PyPI.
    """
    finder = _LastResort()
    sys.meta_path.append(finder)
    yield
    sys.meta_path = [each for each in sys.meta_path if each is not finder]
    if getattr(sys.modules.get(_NAME), "__path__", None) == [_FOLDER]:
        for name in [each for each in sys.modules if each.partition(".")[0] == _NAME]:
            del sys.modules[name]
