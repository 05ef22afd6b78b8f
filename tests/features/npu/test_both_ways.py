"""CUDA-style loading onto each target, and what is saved on an NPU read on other machines."""

import sys

import pytest

from tests.rigs import cann
from tests.rigs.npu_device import with_simulated_npu

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="torch_npu is built for Linux only")


def test_cuda_style_loading_onto_the_cpu(run_on):
    code = r"""
        from safetensors import safe_open  # before torch
        import autopatch, pickle
        from both_ways import *
        from checkpoints import holding

        parts = (load_with_cuda_map_locations, load_safetensors, load_torchscript)
        for part in parts:
            part("cpu")
        assert safe_open("cuda.safetensors", "pt", device="cuda").get_tensor("bias").device.type == "cpu"
        npu_0 = b"ctorch\ndevice\nX\x03\0\0\0npuK\0\x86R"  # as torch_npu writes it with no autopatch
        for weights_only in (True, False):
            assert torch.load(holding(npu_0), weights_only=weights_only) == torch.device("cpu")
        with raises(pickle.UnpicklingError, "Can only build"):
            torch.load(holding(b"ctorch\ndevice\n}b"))

        autopatch.disable("cpu")
        for part in parts:
            with raises(Exception, ""):
                part("cpu")
        with raises(RuntimeError, "device string: npu"):
            torch.load(holding(npu_0))
    """
    assert "autopatch:" not in run_on({}, code, features="cpu").stderr


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize(
    ("machine", "first"),
    [(with_simulated_npu, "torch"), (lambda: cann.with_cann(2), "torch"), (lambda: cann.with_cann(2), "torch_npu")],
    ids=["simulated", "wheel", "wheel-first"],
)
def test_checkpoints_go_to_the_npu_and_back(run_on, bucket, machine, first):
    on_npu = """
        import os, sys
        __import__(sys.argv[1])
        import autopatch
        from both_ways import *

        for part in (load_with_cuda_map_locations, load_safetensors, load_torchscript):
            part("npu:1")
        with raises(RuntimeError, "torch.jit.load on the NPU: its tensors are on cpu, cuda:1; pass map_location"):
            torch.jit.load(io.BytesIO(scripted_on_two_devices()))
        os.mkdir("cuda_run")
        for folder in ("cuda_run", sys.argv[2]):
            save_from_cuda(folder)
            load_saved(folder, "npu:1", ["npu:1", "npu"])
            load_saved(folder, "npu:0", ["npu:1", "npu"], map_location="cuda:0")
        safetensors.torch.save_file({"x": torch.ones(2).cuda()}, f"{folder}/cuda.safetensors")
        with safetensors.safe_open(f"{folder}/cuda.safetensors", framework="pt", device=1) as file:
            assert file.get_tensor("x").device == torch.device("npu:1")

        autopatch.disable("npu")
        torch.save(torch.device("npu:1"), "off.pt")
    """
    elsewhere = """
        import autopatch
        from both_ways import *

        load_saved("cuda_run", "cpu", ["cuda:1", "cuda"], map_location="cpu")
        with raises(RuntimeError, "device string: npu"):
            torch.load("off.pt", map_location="cpu")
        with autopatch.enabled("cpu"):
            load_saved("cuda_run", "cpu", ["cpu", "cpu"])
    """
    run_on(machine(), on_npu, first, f"{bucket.url}/cuda_run", features="npu,petrel", env={"AUTOPATCH_STRICT": 1})
    run_on({}, elsewhere, features=None)


@pytest.mark.slow
@on_linux
def test_the_rules_of_weights_only_and_private_formats_with_the_real_wheel(run_on):
    code = """
        import argparse, os, pickle
        import autopatch, torch, torch_npu
        from checkpoints import *

        for is_zip in (True, False):
            torch.save(argparse.Namespace(lr=1), "args.pt", _use_new_zipfile_serialization=is_zip)
            for place in (None, "cpu", "cuda:1"):
                for variable, given in (("NEITHER", None), ("WEIGHTS_ONLY", False), ("NO_WEIGHTS_ONLY", True)):
                    os.environ[f"TORCH_FORCE_{variable}_LOAD"] = "1"
                    with raises(pickle.UnpicklingError, "argparse.Namespace"):
                        torch.load("args.pt", place, weights_only=given)
                    assert variable != "NO_WEIGHTS_ONLY" or torch.load("args.pt", place).lr == 1
                    del os.environ[f"TORCH_FORCE_{variable}_LOAD"]

        torch.npu.config.allow_internal_format = True
        tiled = torch_npu.empty_with_format([2, 3], dtype=torch.half, device="npu", acl_format=29)
        assert tiled.untyped_storage().nbytes() > 12

        # Stand-in CANN has no kernel to convert the format, so this one gives known numbers.
        plain = torch.arange(6).half()
        torch.UntypedStorage.cpu = lambda self: plain.untyped_storage()

        def saved(is_zip):
            torch.save(tiled, "tiled.pt", _use_new_zipfile_serialization=is_zip)
            return torch.load("tiled.pt", map_location="cpu").flatten()

        assert torch.equal(saved(True), plain) and torch.equal(saved(False), plain)
        autopatch.disable("npu")
        assert torch.equal(saved(True), plain) and not torch.equal(saved(False), plain)
    """
    run_on(cann.with_cann(2), code)
