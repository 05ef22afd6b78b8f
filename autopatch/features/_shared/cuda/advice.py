"""Apart from the other advice, because it may be needed before torch is imported."""

from typing import Any

from autopatch.base import log, settings
from autopatch.engine import registry
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.failed_imports import stand_in_for


@patch("sys:excepthook")
def advise_cuda_libs(show: Function, kind: Any, error: Any, trace: Any, /) -> Any:
    """Name the feature `cuda-libs` when a program dies of importing a package for which that has a stand-in.

    Why: the error suggests `pip install`, which cannot help without an NVIDIA GPU.
    """
    result = show(kind, error, trace)
    if not registry.is_enabled("cuda-libs") and (package := stand_in_for(error)):
        features = ",".join(filter(None, (settings.text("AUTOPATCH"), "cuda-libs")))
        log.warning(f"{package} is made for NVIDIA GPUs; the feature cuda-libs has a stand-in: AUTOPATCH={features}")
    return result
