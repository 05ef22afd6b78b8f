"""How `doctor` judges a torch_npu that cannot be imported, as it cannot wherever an image is built."""

import re
from importlib import metadata

from autopatch.devices import ascend
from autopatch.engine import catalog, registry
from autopatch.engine.describe import describe
from autopatch.engine.feature import Feature

_SURVIVAL = ("npu.import-torch-without-cann", "npu.watch-torch-npu", "npu.hide-broken-torch-npu")
# Which of Ascend's libraries is missed first differs from image to image. torch's and Python's own must be there.
_NO_DRIVER = re.compile(r"\blib(?!torch|c10|python)[\w.+-]+: cannot open shared object file")


def do_without(features: dict[str, Feature], build: bool) -> None:
    """Turn on what lets these features be examined where there is no driver."""
    if "npu" in features:
        if build and "cpu" not in features:
            _enable_part("cpu")  # a device to translate for: with none, `npu` skips its patches
    elif any("torch" in each.libraries() for each in features.values()) and _will_be_imported(build):
        _enable_part("npu", *_SURVIVAL)  # so that a broken torch_npu is one finding, and not one for every library


def _will_be_imported(build: bool) -> bool:
    """A job on an NPU imports torch_npu, if torch does not."""
    backends = metadata.entry_points(group="torch.backends") if ascend.may_autoload() else ()
    return ascend.is_installed() and (build or any(each.module == "torch_npu" for each in backends))


def _enable_part(feature: str, *patches: str) -> None:
    selection = catalog.select([feature])
    selection.left_out = {each.name for each in describe(selection.features[feature])}.difference(patches)
    registry.enable(selection)


def judge(error: str, build: bool, npu_is_on: bool) -> tuple[str, str]:
    """The level and the detail of the finding."""
    if mismatch := _mismatch():
        return "problem", f"{mismatch}, and {error}"
    if not _NO_DRIVER.search(error):
        return "problem", error
    if build:
        return "note", f"torch_npu is not checked without Ascend's driver and CANN ({_NO_DRIVER.findall(error)[0]})"
    effect = "" if npu_is_on else " Without the feature npu, `import torch` fails with it."
    return "problem", f"{error.rstrip('.')}.{effect} Where an image is built, use `doctor --build`."


def _mismatch() -> str | None:
    """torch_npu is numbered after the torch that it is for."""
    try:
        ours, torch = metadata.version("torch_npu"), metadata.version("torch")
    except metadata.PackageNotFoundError:
        return None
    return None if ours.split(".")[:2] == torch.split(".")[:2] else f"torch_npu {ours} is not for torch {torch}"
