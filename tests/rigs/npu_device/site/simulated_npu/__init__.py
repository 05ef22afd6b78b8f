"""Registers the simulated device with torch."""

from importlib.util import find_spec

import torch


def load():
    """The `torch.backends` entry point."""
    torch.utils.rename_privateuse1_backend("npu")
    torch.ops.load_library(find_spec("_simulated").origin)

    from simulated_npu import kernels, npu

    torch._register_device_module("npu", npu)
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    kernels.register()
