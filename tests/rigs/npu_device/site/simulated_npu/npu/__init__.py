"""`torch.npu`, with the signatures that torch_npu gives its own."""

from simulated_npu.npu import amp as amp
from simulated_npu.npu.amp import get_amp_supported_dtype as get_amp_supported_dtype
from simulated_npu.npu.devices import *  # noqa: F403
from simulated_npu.npu.memory import *  # noqa: F403
from simulated_npu.npu.random import *  # noqa: F403
from simulated_npu.npu.streams import *  # noqa: F403


def init():
    pass


_lazy_init = init
_initialized = True  # activation checkpointing saves the RNG state only if it finds this


def is_initialized():
    return True


def _is_in_bad_fork():
    return False
