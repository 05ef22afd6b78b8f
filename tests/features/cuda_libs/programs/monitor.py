import os

import pynvml
import pytest
import torch

import autopatch


def check_no_target_has_no_device():
    autopatch.disable("cpu")
    pynvml.nvmlInit()
    assert pynvml.nvmlDeviceGetCount() == 0


def read_every_npu_and_train():
    from cpu_kernels import CpuKernels

    pynvml.nvmlInit()
    for handle in map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())):
        print(pynvml.nvmlDeviceGetName(handle), pynvml.nvmlDeviceGetMemoryInfo(handle).total > 0)
    with CpuKernels():
        loss = torch.nn.Linear(2, 2).cuda()(torch.ones(2).cuda()).sum()
        loss.backward()
    print(loss.device)


def check_names_and_memory_are_the_targets():
    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByIndex(0)
    memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
    assert pynvml.nvmlDeviceGetName(handle) == torch.cuda.get_device_name(0)
    assert memory.total == torch.cuda.mem_get_info()[1] == memory.free + memory.used and memory.used > 0
    with pytest.raises(pynvml.NVMLError_NotSupported, match="stand-in"):
        pynvml.nvmlDeviceGetUtilizationRates(handle)


def check_indices():
    os.environ["CUDA_VISIBLE_DEVICES"] = "4,6"
    pynvml.nvmlInit()
    assert pynvml.nvmlDeviceGetCount() == 2
    assert [pynvml.nvmlDeviceGetIndex(pynvml.nvmlDeviceGetHandleByIndex(each)) for each in (0, 1, 4, 6)] == [0, 1, 0, 1]
    with pytest.raises(pynvml.NVMLError_InvalidArgument, match="no device 2"):
        pynvml.nvmlDeviceGetHandleByIndex(2)


def check_each_init_needs_a_shutdown():
    for call in (pynvml.nvmlInit, pynvml.nvmlInit, pynvml.nvmlShutdown, pynvml.nvmlDeviceGetCount, pynvml.nvmlShutdown):
        call()
    with pytest.raises(pynvml.NVMLError_Uninitialized):
        pynvml.nvmlDeviceGetCount()
