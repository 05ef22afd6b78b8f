"""Huawei's Ascend NPUs, which the package torch_npu adds to torch. CANN is their toolkit, and HCCL their NCCL."""

import ctypes
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from autopatch.base import log
from autopatch.devices import cuda
from autopatch.devices.accelerator import Accelerator

if TYPE_CHECKING:
    from autopatch.devices.kernels.scoring import Scoring

AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
_VISIBLE_DEVICES = "ASCEND_RT_VISIBLE_DEVICES"
_INDUCTOR_BACKEND = "TORCHINDUCTOR_NPU_BACKEND"
_COPIED = "_AUTOPATCH_COPIED_DEVICES"  # tells a child that the Ascend variable is our copy, and not the user's choice
_NO_FLOAT64 = "the NPU has no float64 kernel for the call above; use .float() on its inputs, or .cpu() for that step"
_SATURATES = "npu: this NPU saturates instead of overflowing to inf; only torch.npu.amp.GradScaler notices that"


class Ascend(Accelerator):
    name = "npu"
    backend = "hccl"
    extension = "torch_npu"
    casts_to_float64 = False  # it gives float32 instead
    core_count = "cube_core_num"
    reads_cuda_autocast = ("torch_npu.utils._module",)  # for the threads of its DataParallel
    graph_class = "torch.npu.NPUGraph"
    advice = {"DT_DOUBLE": _NO_FLOAT64}  # noqa: RUF012

    import_error: str | None = None  # why torch_npu could not be imported
    is_importing = False

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Surrounds the code of torch_npu's `__init__`, and notes why it failed."""
        autoload = os.environ.get(AUTOLOAD)
        self.is_importing = True
        try:
            yield
        except Exception as error:
            self.import_error = f"{type(error).__name__}: {error}".splitlines()[0]
            # torch_npu turns autoloading off and did not get to turn it on again. Children would inherit that.
            os.environ.pop(AUTOLOAD, None)
            if autoload is not None:
                os.environ[AUTOLOAD] = autoload
            raise
        finally:
            self.is_importing = False

    def is_available(self) -> bool:
        npu = self.module
        return npu is not None and not self.import_error and bool(npu.is_initialized() or npu.is_available())

    def may_be_available(self) -> bool:
        return not self.import_error and (self.module is not None or is_installed())

    def why_unavailable(self) -> str:
        if self.import_error or not self.module:
            return self.import_error or "torch did not load torch_npu"
        if (visible := os.environ.get(_VISIBLE_DEVICES)) is None:
            return "torch_npu sees no device"
        if not _user_has_chosen_devices():
            return f"torch_npu sees no device with {cuda.VISIBLE_DEVICES}={os.environ.get(cuda.VISIBLE_DEVICES)}"
        return f"torch_npu sees no device with {_VISIBLE_DEVICES}={visible}, which must be indices in ascending order"

    def is_hidden(self) -> bool:
        return super().is_hidden() and not _user_has_chosen_devices()

    def has_compute_capability(self) -> bool:
        return bool(os.environ.get("TORCH_NPU_DEVICE_CAPABILITY"))  # without it, torch_npu answers None

    def can_reduce(self, collective: str, dtype: Any, operation: str) -> bool:
        return dtype is not sys.modules["torch"].float64

    def has_data_parallel(self) -> bool:
        """In a CUDA build of torch, the copies between devices stay CUDA's."""
        return self.extension in sys.modules and not sys.modules["torch"].backends.cuda.is_built()

    def why_no_inductor(self, options: Mapping[str, Any]) -> str | None:
        configured = getattr(sys.modules.get("torch._inductor.config"), "npu_backend", None)
        if {options.get("npu_backend"), configured, os.environ.get(_INDUCTOR_BACKEND)} - {None, "", "default"}:
            return None  # the user has chosen one that needs no Triton
        folders = getattr(find_spec("triton"), "submodule_search_locations", None) or ()
        has_triton = any(os.path.isdir(os.path.join(folder, "backends", "ascend")) for folder in folders)
        return None if has_triton else "triton-ascend is not installed"

    def check_loss_scaling(self) -> None:
        has_inf = getattr(getattr(self.module, "utils", None), "is_support_inf_nan", None)
        if has_inf and not has_inf():
            log.warning(_SATURATES)

    def profiler_activities(self) -> list[Any]:
        from torch.profiler import ProfilerActivity, supported_activities

        with suppress(OSError):
            ctypes.CDLL("libmspti.so")  # without CANN's tracing library, torch_npu offers to trace and fails at the end
            if ProfilerActivity.PrivateUse1 in supported_activities():
                return [ProfilerActivity.PrivateUse1]
        log.warning("npu: torch.profiler records the host's side only; torch_npu.profiler times the NPU's kernels")
        return []

    def deepspeed_name(self) -> str | None:
        return self.name if is_installed() else None  # DeepSpeed knows the NPU only through torch_npu

    def attention(self, q: Any, k: Any, v: Any, scoring: "Scoring") -> Any:
        from autopatch.devices.ascend import kernels

        fused = kernels.attention(q, k, v, scoring)
        return super().attention(q, k, v, scoring) if fused is None else fused

    def packed_attention(self, q: Any, k: Any, v: Any, lengths: Sequence[tuple[int, int]], scoring: "Scoring") -> Any:
        from autopatch.devices.ascend import kernels

        fused = kernels.packed_attention(q, k, v, lengths, scoring)
        return super().packed_attention(q, k, v, lengths, scoring) if fused is None else fused

    def rms_norm(self, x: Any, weight: Any, eps: float) -> Any:
        from autopatch.devices.ascend import kernels

        fused = kernels.rms_norm(x, weight, eps)
        return super().rms_norm(x, weight, eps) if fused is None else fused

    def rotary(self, x: Any, cos: Any, sin: Any, interleaved: bool) -> Any:
        from autopatch.devices.ascend import kernels

        fused = kernels.rotary(x, cos, sin, interleaved)
        return super().rotary(x, cos, sin, interleaved) if fused is None else fused

    def swiglu(self, x: Any) -> Any:
        from autopatch.devices.ascend import kernels

        fused = kernels.swiglu(x)
        return super().swiglu(x) if fused is None else fused


ASCEND = Ascend()


def is_installed() -> bool:
    """Whether torch_npu is there. A repository's own module of that name has neither its `npu` nor its metadata."""
    module = sys.modules.get("torch_npu")
    spec = getattr(module, "__spec__", None) if module else find_spec("torch_npu")
    if not spec or not (folders := spec.submodule_search_locations):
        return False
    return bool(PathFinder.find_spec("torch_npu.npu", folders)) or any(distributions(name="torch_npu"))


def may_autoload() -> bool:
    return os.environ.get(AUTOLOAD, "1") == "1"


def copy_visible_devices(value: str | None) -> None:
    """Give Ascend's variable a value of `CUDA_VISIBLE_DEVICES`, unless the user has set it."""
    if _user_has_chosen_devices():
        return
    for name in (_VISIBLE_DEVICES, _COPIED):
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = ",".join(_ascending(cuda.parse_visible(value)))


def _ascending(names: list[str]) -> list[str]:
    """In any other order Ascend shows no device at all. A GPU's UUID names no NPU, and is left to be reported."""
    return list(map(str, sorted(set(map(int, names))))) if all(map(str.isdecimal, names)) else names


def reordering() -> str | None:
    """What to tell a user whose `CUDA_VISIBLE_DEVICES` could not be kept as it is."""
    asked = ",".join(cuda.parse_visible(os.environ.get(cuda.VISIBLE_DEVICES, "")))
    if _user_has_chosen_devices() or (given := os.environ.get(_VISIBLE_DEVICES, asked)) == asked:
        return None
    return f"Ascend takes each device once and in ascending order, so {cuda.VISIBLE_DEVICES}={asked} counts as {given}"


def _user_has_chosen_devices() -> bool:
    return _VISIBLE_DEVICES in os.environ and os.environ[_VISIBLE_DEVICES] != os.environ.get(_COPIED)
