"""Known faults of the vendor's switch"""

import os
import shutil
import warnings

import torch
from support import GPU_TAG, SAVED_BY_TORCH_NPU_2_7, SAVED_ON_A_GPU, check


def path_is_left_alone():
    """`torch.load("runs/cuda_run/cuda.pt")` reads that file"""
    for name in ("cuda", "npu"):
        os.makedirs(f"runs/{name}_run")
        torch.save({"name": name}, "saved.pt")
        shutil.move("saved.pt", f"runs/{name}_run/{name}.pt")
    assert torch.load("runs/cuda_run/cuda.pt", map_location="cuda") == {"name": "cuda"}
    check(torch.ones(1).cuda())


def map_location_dict_to_cpu():
    """`map_location={"cuda:0": "cpu"}`"""
    x = torch.load(SAVED_ON_A_GPU, map_location={GPU_TAG: "cpu"})["x"]
    assert x.device.type == "cpu"
    check(x.cuda(), [1, 1])


def asarray():
    """`torch.asarray(x, device="cuda")`"""
    check(torch.asarray([1.0, 2.0], device="cuda"), [1, 2])


def capability():
    """`major, minor = torch.cuda.get_device_capability()`"""
    major, minor = torch.cuda.get_device_capability()
    assert major > 0 and minor >= 0


def double_tensor():
    """`torch.cuda.DoubleTensor` is float64"""
    check(torch.cuda.DoubleTensor(2), dtype=torch.float64)


def script_compiles():
    """`torch.jit.script` gives a module that can be saved"""
    scripted = torch.jit.script(torch.nn.ReLU())
    assert isinstance(scripted, torch.jit.ScriptModule)
    scripted.save("relu.pt")
    check(torch.jit.load("relu.pt")(torch.tensor([-1.0, 2.0]).cuda()), [0, 2])


def warning_filters():
    """The program's warning filters stay its own"""
    check(torch.ones(1).cuda())
    with warnings.catch_warnings(record=True) as shown:
        warnings.warn("only Python's -W shows this kind", PendingDeprecationWarning, stacklevel=1)
    assert not shown


def old_ascend_checkpoint():
    """A checkpoint from torch_npu 2.7.1"""
    check(torch.load(SAVED_BY_TORCH_NPU_2_7, map_location="cuda")["w"], torch.arange(12).view(3, 4))


def device_equality():
    """`x.device == torch.device("cuda:0")`"""
    assert torch.ones(1).cuda().device == torch.device("cuda:0")
