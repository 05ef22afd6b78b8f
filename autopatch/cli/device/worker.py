"""Run the checks that are named on stdin, and answer each with a line of JSON: `worker FOLDER FEATURE...`."""

import json
import os
import sys
from collections.abc import Callable

from autopatch.devices.cuda import has_gpu
from autopatch.engine import catalog, registry


def _describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:400]


def _target() -> tuple[str, str]:
    """The level of the finding, and where CUDA calls go."""
    import torch

    from autopatch.features._shared.cuda.target import device_target, target, wanted_devices

    if accelerator := device_target():
        devices = f"{accelerator.module.device_count()} x {accelerator.module.get_device_name(0)}"
        return "ok", f"{devices} ({accelerator.name.upper()}), torch {torch.__version__}"
    if has_gpu():
        return "note", "a CUDA GPU, so nothing is translated"
    missing = "; ".join(f"{each.name.upper()}: {each.why_unavailable()}" for each in wanted_devices())
    if target():
        return ("note", f"the CPU, for want of an {missing}") if missing else ("ok", "the CPU")
    return "problem", f"found no {missing}. AUTOPATCH=cpu tests the CPU instead."


def _attempt(check: Callable[[], None]) -> tuple[str, str]:
    try:
        check()
    except Exception as error:
        return "problem", _describe(error)
    return "ok", str(check.__doc__)


def main(folder: str, *features: str) -> None:
    answers = open(os.dup(1), "w", buffering=1)  # noqa: SIM115
    os.dup2(2, 1)  # drivers print
    registry.enable(catalog.select(features))
    try:
        level, detail = _target()
    except Exception as error:
        level, detail = "problem", _describe(error)
    if level == "problem":
        print(json.dumps([level, detail, []]), file=answers)
        return

    from autopatch.cli.device import checks, kernels  # noqa: F401  (they fill CHECKS)
    from autopatch.cli.device.expectations import CHECKS

    os.chdir(folder)
    print(json.dumps([level, detail, list(CHECKS)]), file=answers)
    for name in sys.stdin:
        print(json.dumps(_attempt(CHECKS[name.strip()])), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
