"""Programs that do something before they import torch."""

import importlib.metadata
import importlib.util
import os
import sys

import autopatch


def without_cann(first):
    find_spec, load = importlib.util.find_spec, importlib.metadata.EntryPoint.load
    try:
        __import__(first)
    except ImportError as error:
        assert first == "torch_npu" and "libhccl" in str(error)
    from checkpoints import ASCEND, CUDA, check, raises

    assert "TORCH_DEVICE_BACKEND_AUTOLOAD" not in os.environ
    for path in [*ASCEND, CUDA]:
        check(path)
        check(path, weights_only=False)
    with raises(ImportError, "installed but cannot be imported: ImportError: libhccl.so"):
        import torch_npu  # noqa: F401

    from transformers.utils import is_torch_npu_available

    assert not is_torch_npu_available()
    assert "failed" not in {each.state for each in autopatch.status()}, autopatch.status()

    autopatch.disable("npu")
    assert importlib.util.find_spec is find_spec and importlib.metadata.EntryPoint.load is load
    assert find_spec("torch_npu").origin.endswith("__init__.py")


def pass_for_a_cuda_build():
    class OnCuda:  # as torch_npu starts, make torch pass for a CUDA build
        def find_spec(self, name, path=None, target=None):
            if name == "torch_npu" and hasattr(torch := sys.modules.get("torch"), "_C"):
                torch._C._get_accelerator = lambda: torch.device("cuda")

    sys.meta_path.insert(0, OnCuda())
    from checkpoints import REBUILT, check, raises

    with raises(ImportError, "Two accelerators"):
        import torch_npu  # noqa: F401
    check(REBUILT[0], weights_only=False)


def take_safe_open():
    from safetensors import safe_open

    assert "torch" not in sys.modules
    import safetensors.torch
    import torch

    safetensors.torch.save_model(torch.nn.Linear(2, 2), "cuda.safetensors")
    assert safe_open("cuda.safetensors", "pt", device="cuda").get_tensor("bias").device.type == "cpu"
