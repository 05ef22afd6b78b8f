import os
from types import SimpleNamespace

import torch


def index_of(device):
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if device.type != "npu":
            raise ValueError(f"Expected a npu device, but got: {device}")
        device = device.index
    if device is not None and device >= device_count():
        raise AssertionError("Invalid device id")
    return current_device() if device is None else device


def is_available():
    return device_count() > 0


def device_count():
    visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "0,1")
    return len({"0", "1"}.intersection(visible.split(",")))


def current_device():
    return torch._C._accelerator_getDeviceIndex()


def set_device(device):
    torch._C._accelerator_setDeviceIndex(index_of(device))


class device:
    """A negative index selects nothing."""

    def __init__(self, device):
        self.idx = index_of(device)

    def __enter__(self):
        self.prev_idx = current_device()
        set_device(self.idx)

    def __exit__(self, *args):
        set_device(self.prev_idx)


class device_of(device):
    def __init__(self, obj):
        super().__init__(obj.get_device() if obj.is_npu else -1)


def synchronize(device=None):
    index_of(device)


def ipc_collect():
    pass


def can_device_access_peer(device_id, peer_device_id):
    return index_of(device_id) != index_of(peer_device_id)


def get_device_properties(device_name=None):
    index_of(device_name)
    figures = {"total_memory": 1 << 33, "cube_core_num": 1, "vector_core_num": 2, "multi_processor_count": 2}
    return SimpleNamespace(name="Simulated", major=None, minor=None, warp_size=None, **figures)


def get_device_name(device_name=None):
    return get_device_properties(device_name).name


def get_device_capability(device=None):
    """torch_npu has none to give either."""


def is_bf16_supported(including_emulation=False):
    return True


def utilization(device=None):
    index_of(device)
    return 0
