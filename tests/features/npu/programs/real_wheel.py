"""Checkpoints with the real torch_npu, which sees two devices."""

import argparse
import os
import pickle

import torch
import torch_npu
from checkpoints import ASCEND, CUDA, REBUILT, TAGGED, as_legacy, check, raises
from torch_npu import Format

import autopatch


def check_every_layout_with_every_map_location():
    assert torch.load.__module__ == "torch_npu.utils.serialization" and torch.npu.device_count() == 2
    everything = dict.fromkeys(["npu:0", "npu:1", "cuda:0"], "cpu")
    for path in [*ASCEND, CUDA]:
        for weights_only in (True, False):
            check(path, "npu", weights_only=weights_only, mmap=True)
            check(path, "npu:1", weights_only=weights_only, map_location="cuda:1")
            for file in (path, as_legacy(path)):
                check(file, "npu", weights_only=weights_only)
                for place in ("cpu", everything, lambda storage, tag: storage):
                    check(file, "cpu", weights_only=weights_only, map_location=place)
    assert check(TAGGED, "npu")["bf"].device.index == 1


def check_a_device_that_is_not_there():
    with raises(Exception, "device_count() is 2"):
        torch.load(CUDA, map_location="cuda:2")


def check_the_real_format_class():
    with torch.serialization.safe_globals([Format]):
        check(REBUILT[1], "npu")
    torch.save(Format.ND, "format.pt")
    assert torch.load("format.pt", weights_only=False) is Format.ND


def check_disabling():
    check(REBUILT[0], "npu")
    check(CUDA, "npu")
    autopatch.disable("npu")
    with raises(pickle.UnpicklingError, "torch_npu.npu._format.Format"):
        torch.load(REBUILT[0])
    with raises(RuntimeError, "on a CUDA device"):
        torch.load(CUDA, weights_only=False)


def force_weights_only():
    for is_zip in (True, False):
        torch.save(argparse.Namespace(lr=1), "args.pt", _use_new_zipfile_serialization=is_zip)
        for place in (None, "cpu", "cuda:1"):
            for variable, given in (("NEITHER", None), ("WEIGHTS_ONLY", False), ("NO_WEIGHTS_ONLY", True)):
                os.environ[f"TORCH_FORCE_{variable}_LOAD"] = "1"
                with raises(pickle.UnpicklingError, "argparse.Namespace"):
                    torch.load("args.pt", place, weights_only=given)
                assert variable != "NO_WEIGHTS_ONLY" or torch.load("args.pt", place).lr == 1
                del os.environ[f"TORCH_FORCE_{variable}_LOAD"]


def save_a_private_format():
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
    if torch.__version__ >= "2.9":  # older wheels would call a kernel
        assert torch.equal(saved(True), plain) and not torch.equal(saved(False), plain)
