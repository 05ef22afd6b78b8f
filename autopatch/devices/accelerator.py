"""What the CUDA translation needs to know of a device, and the kernels that a device may have fused."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from autopatch.devices import cuda

if TYPE_CHECKING:
    from autopatch.devices.kernels.scoring import Scoring


class Accelerator(Protocol):
    """A subclass gives `name` and `backend`. The other defaults suit a device that is registered with torch."""

    name: str  # of its feature, and of its device type in torch, by which autocast and GradScaler know it too
    backend: str  # what torch.distributed runs in place of NCCL
    extension: str | None = None  # the package that adds it to torch
    dispatch_key: str = "PrivateUse1"  # under which its kernels are registered
    is_cpu: bool = False  # its tensors are the CPU's, so they have no index and nothing is pinned or offloaded
    casts_to_float64: bool = True
    core_count: str = "core_count"  # the device property to give where it has no `multi_processor_count`
    reads_cuda_autocast: tuple[str, ...] = ()  # modules of its package that ask for CUDA's state and mean its own
    graph_class: str | None = None  # its counterpart of CUDAGraph
    advice: Mapping[str, str] = {}  # what to do about an error, by a pattern that its message matches

    @property
    def module(self) -> Any:
        """Its counterpart of `torch.cuda`, with the same names for devices, streams, random states and memory."""
        return getattr(sys.modules.get("torch"), self.name, None)

    def is_available(self) -> bool:
        """Asked at every translated call, so it must be cheap."""
        return self.module is not None and bool(self.module.is_available())

    def may_be_available(self) -> bool:
        """Asked while torch is being imported, which is too early to ask a driver."""
        return self.module is not None

    def why_unavailable(self) -> str:
        return "torch sees no such device"

    def is_hidden(self) -> bool:
        """Whether `CUDA_VISIBLE_DEVICES` leaves the program no device. It cannot hide the CPU."""
        return not self.is_cpu and cuda.visible_count() == 0

    def has_compute_capability(self) -> bool:
        """Whether the module's `get_device_capability` gives an answer in CUDA's terms."""
        return False

    def can_reduce(self, collective: str, dtype: Any, operation: str) -> bool:
        """Whether its backend has a reduction, such as "all_reduce" by "SUM". Asked at every call."""
        return True

    def has_data_parallel(self) -> bool:
        """Whether its package teaches `nn.DataParallel` to spread a module over its devices."""
        return False

    def why_no_inductor(self, options: Mapping[str, Any]) -> str | None:
        """What torch.compile's default back end lacks to compile for it with these options, or None."""
        return None

    def check_loss_scaling(self) -> None:
        """Warn if torch's GradScaler would miss an overflow."""
        return

    def profiler_activities(self) -> list[Any]:
        """What torch.profiler can record besides the CPU."""
        return []

    def deepspeed_name(self) -> str | None:
        """The value for `DS_ACCELERATOR`, or None if DeepSpeed cannot use the device."""
        return self.name

    def attention(self, q: Any, k: Any, v: Any, scoring: "Scoring") -> Any:
        """Of (batch, length, heads, head size). Heads of `q` may share keys. A query that sees none gives zeros."""
        from autopatch.devices.kernels import attention

        return attention.attention(q, k, v, scoring)

    def packed_attention(self, q: Any, k: Any, v: Any, lengths: Sequence[tuple[int, int]], scoring: "Scoring") -> Any:
        """Of (tokens, heads, head size), in which sequences with those numbers of queries and keys lie end to end."""
        from autopatch.devices.kernels import packed

        return packed.packed_attention(self.attention, q, k, v, lengths, scoring)

    def rms_norm(self, x: Any, weight: Any, eps: float) -> Any:
        """Over as many last dimensions as `weight` has."""
        from autopatch.devices.kernels import layers

        return layers.rms_norm(x, weight, eps)

    def rotary(self, x: Any, cos: Any, sin: Any, interleaved: bool) -> Any:
        """Rotate (batch, length, heads, size) by angles of ([batch,] length, size / 2). Pairs are halves by default."""
        from autopatch.devices.kernels import layers

        return layers.rotary(x, cos, sin, interleaved)

    def swiglu(self, x: Any) -> Any:
        """The SiLU of the first half of the last dimension, times the second half."""
        from autopatch.devices.kernels import layers

        return layers.swiglu(x)
