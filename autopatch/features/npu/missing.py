"""Say when there is no NPU. `torch_npu.py` uses this before torch is imported, so it must not import torch."""

from collections.abc import Iterator
from glob import glob

from autopatch.base import log, strict
from autopatch.devices.ascend import ASCEND, AUTOLOAD, is_installed
from autopatch.devices.cuda import has_gpu
from autopatch.engine.patch import setup
from autopatch.engine.registry import is_enabled

_is_reporting = False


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


def report_if_missing() -> None:
    if not _is_reporting or ASCEND.is_importing:  # this is called again when that import ends
        return
    if ASCEND.import_error:
        _report(f"torch_npu cannot be imported: {ASCEND.import_error}")
    elif ASCEND.module is not None:
        # Device files first: asking the driver may fix the visible devices before the program has chosen them.
        if not glob("/dev/davinci[0-9]*") and not ASCEND.is_available():
            _report("torch_npu sees no device")
    elif is_installed():
        log.warning(f"npu: no NPU until the program imports torch_npu, which torch did not load (see {AUTOLOAD})")
    else:
        _report("torch_npu is not installed")


def _report(reason: str) -> None:
    if has_gpu():
        log.info(f"npu: found no NPU ({reason}); CUDA code runs on this machine's GPU")
    elif is_enabled("cpu"):
        log.notice(f"npu: found no NPU ({reason}); CUDA code runs on the CPU")
    else:
        strict.problem(f"npu: found no NPU ({reason}); Ascend checkpoints load onto the CPU")
