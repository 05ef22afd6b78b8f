"""Find the NPU, or say why not. `torch_npu.py` uses this before torch is imported, so it imports no torch."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from typing import Any

from autopatch.base import log, strict
from autopatch.devices.ascend import ASCEND, AUTOLOAD, is_installed, may_autoload, reordering
from autopatch.devices.cuda import asks_for_no_device, has_gpu
from autopatch.engine.patch import Function, patch, setup
from autopatch.engine.registry import is_enabled

_is_reporting = False


@setup("torch")
def import_torch_npu() -> Iterator[None]:
    """Import torch_npu with torch, unless autoloading is turned off.

    Why: older versions of the two do not, and the program would stay on the CPU.
    """
    if "torch_npu" not in sys.modules and may_autoload() and is_installed():
        with suppress(Exception):  # it is noted, and reported as the reason why there is no NPU
            __import__("torch_npu")
    yield


@setup("torch")
def report_missing_npu() -> Iterator[None]:
    """Say in one line when there is no NPU, and why.

    Why: a job that was meant for an NPU must not fall back to the CPU in silence.
    """
    global _is_reporting
    _is_reporting = True
    report_if_missing()
    yield
    _is_reporting = False


@patch("torch_npu.npu:is_available")
def report_hidden_npu(is_available: Function, /) -> Any:
    """Say so when the chosen devices leave no NPU, or are not in the order that was asked for.

    Why: only the first question to the driver shows it, because a program may choose them after it imports torch.
    """
    answer = is_available()
    if answer and (reordered := reordering()):
        log.warning(f"npu: {reordered}")
    elif not answer and _is_reporting and not ASCEND.is_importing and not (ASCEND.is_hidden() and asks_for_no_device()):
        _report(ASCEND.why_unavailable())
    return answer


def report_if_missing() -> None:
    if not _is_reporting or ASCEND.is_importing:  # this is called again when that import ends
        return
    if ASCEND.import_error:
        _report(f"torch_npu cannot be imported: {ASCEND.import_error}")
    elif ASCEND.module is not None:
        # Device files first: asking the driver may fix the visible devices before the program has chosen them.
        if not glob("/dev/davinci[0-9]*") and not ASCEND.is_available():
            _report(ASCEND.why_unavailable())
    elif is_installed():
        log.warning(f"npu: no NPU until the program imports torch_npu, which torch did not load (see {AUTOLOAD})")
    else:
        _report("torch_npu is not installed")


def _report(reason: str) -> None:
    global _is_reporting
    _is_reporting = False  # once is enough
    if has_gpu():
        log.info(f"npu: found no NPU ({reason}); CUDA code runs on this machine's GPU")
    elif is_enabled("cpu"):
        log.notice(f"npu: found no NPU ({reason}); CUDA code runs on the CPU")
    else:
        strict.problem(f"npu: found no NPU ({reason}); Ascend checkpoints load onto the CPU")
