"""Loaded just before torch_npu's code runs, whether the program or torch imports it."""

import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from autopatch.devices.ascend import ASCEND
from autopatch.engine.patch import Function, patch, setup
from autopatch.engine.warning_frames import hide_from_warnings
from autopatch.features.npu.missing import report_if_missing


class _BrokenPackageFinder:
    """A finder and loader that fails every later import of a broken torch_npu, without running it again."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "torch_npu" or not ASCEND.import_error:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        raise ImportError(f"torch_npu is installed but cannot be imported: {ASCEND.import_error}", name=spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Never reached, but a loader must have it."""


@setup()
def watch_torch_npu() -> Iterator[None]:
    """Note why torch_npu could not be imported, and give that reason as an ImportError from then on.

    Why: a second import would run a half-initialised package again, and may fail with a RuntimeError that callers such
    as DeepSpeed do not expect.
    """
    loader: Any = sys.modules["torch_npu"].__loader__  # made for this one import
    exec_module = loader.exec_module

    @hide_from_warnings
    def exec_watched(module: ModuleType) -> None:
        del loader.exec_module
        try:
            with ASCEND.importing():
                exec_module(module)
        finally:
            report_if_missing()

    loader.exec_module = exec_watched
    finder = _BrokenPackageFinder()
    sys.meta_path.insert(0, finder)
    yield
    sys.meta_path.remove(finder)
    ASCEND.import_error = None


@patch("importlib.util:find_spec")
def hide_broken_torch_npu(find_spec: Function, name: str, package: str | None = None) -> Any:
    """Tell libraries that look for torch_npu that there is none, once it has failed to import.

    Why: transformers imports torch_npu, unguarded, whenever it can be found.
    """
    if name == "torch_npu" and ASCEND.import_error:
        return None
    return find_spec(name, package)
