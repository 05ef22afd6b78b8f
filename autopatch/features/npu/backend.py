"""Whether torch_npu loaded and found a device. Used before torch is imported, so it never imports torch."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from glob import glob
from importlib.util import find_spec

from autopatch.base import log
from autopatch.engine import strict
from autopatch.engine.registry import is_enabled
from autopatch.engine.wrapper import unpatched

_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"


class Backend:
    def __init__(self) -> None:
        self.failure: str | None = None  # why torch_npu could not be imported
        self.reports = False
        self._is_importing = False

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Surrounds the code of torch_npu's `__init__`."""
        autoload = os.environ.get(_AUTOLOAD)
        self._is_importing = True
        try:
            yield
        except Exception as error:
            self.failure = f"{type(error).__name__}: {error}".splitlines()[0]
            # torch_npu turns autoloading off and did not get to turn it on again. Children would inherit that.
            os.environ.pop(_AUTOLOAD, None)
            if autoload is not None:
                os.environ[_AUTOLOAD] = autoload
            raise
        finally:
            self._is_importing = False
            self.report()

    def report(self) -> None:
        """Say so if there is no NPU. While torch_npu is being imported, that is not known yet."""
        if not self.reports or self._is_importing:
            return
        if self.failure:
            _found_none(f"torch_npu cannot be imported: {self.failure}")
        elif hasattr(sys.modules.get("torch"), "npu"):
            # Asking the driver may fix the visible devices before the program has chosen them.
            if not glob("/dev/davinci[0-9]*") and not has_npu():
                _found_none("torch_npu sees no device")
        elif is_installed():
            log.warning(f"npu: no NPU until the program imports torch_npu, which torch did not load (see {_AUTOLOAD})")
        else:
            _found_none("torch_npu is not installed")


BACKEND = Backend()


def is_installed() -> bool:
    return sys.modules.get("torch_npu") is not None or find_spec("torch_npu") is not None


def has_npu() -> bool:
    npu = getattr(sys.modules.get("torch"), "npu", None)
    return npu is not None and not BACKEND.failure and bool(npu.is_initialized() or npu.is_available())


@cache
def has_gpu() -> bool:
    """Counting devices goes through NVML, which neither starts CUDA nor spoils a later fork."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda is not None and bool(unpatched(cuda.device_count)())


def _found_none(reason: str) -> None:
    if has_gpu():
        log.info(f"npu: found no NPU ({reason}); CUDA code runs on this machine's GPU")
    elif is_enabled("cpu"):
        log.notice(f"npu: found no NPU ({reason}); CUDA code runs on the CPU")
    else:
        strict.problem(f"npu: found no NPU ({reason}); Ascend checkpoints load onto the CPU")
