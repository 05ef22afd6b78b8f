"""`transfer_to_npu` is Huawei's own redirection of CUDA calls."""

from collections.abc import Iterator

from autopatch.base import settings, strict
from autopatch.engine.patch import setup


@setup("torch")
def report_vendor_switch() -> Iterator[None]:
    """Warn if Huawei's own redirection is on as well.

    Why: it rewrites the same calls, and paths and `torch.jit.script` too.
    """
    if settings.parse_switch(settings.text("TORCH_TRANSFER_TO_NPU")):
        _warn_of_vendor("TORCH_TRANSFER_TO_NPU is set")
    yield


@setup("torch_npu.contrib.transfer_to_npu")
def report_vendor_import() -> Iterator[None]:
    """Warn if the program imports Huawei's own redirection.

    Why: as for its variable.
    """
    if not settings.parse_switch(settings.text("TORCH_TRANSFER_TO_NPU")):
        _warn_of_vendor("the program imports torch_npu.contrib.transfer_to_npu")
    yield


def _warn_of_vendor(cause: str) -> None:
    strict.problem(f"Huawei's CUDA switch is on as well ({cause}); its faults apply until you take it out")
