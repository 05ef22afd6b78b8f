"""Checkpoints"""

import argparse
import io
import pickle

import safetensors.torch
import torch
from support import GPU_TAG, SAVED_ON_A_GPU, SAVED_ON_AN_NPU, check


def saved_on_a_gpu():
    """A checkpoint saved on a GPU, with no `map_location`"""
    check(torch.load(SAVED_ON_A_GPU)["x"], [1, 1])


def saved_on_an_npu():
    """A checkpoint saved on an NPU, with no `map_location`"""
    check(torch.load(SAVED_ON_AN_NPU)["w"], torch.arange(12).view(3, 4))


def map_to_string():
    """`map_location="cuda:0"`"""
    check(torch.load(SAVED_ON_A_GPU, map_location="cuda:0")["x"], [1, 1], index=0)


def map_to_device():
    """`torch.load(path, torch.device("cuda"))`"""
    check(torch.load(SAVED_ON_A_GPU, torch.device("cuda"))["x"], [1, 1])


def map_by_dict():
    """`map_location={"cuda:0": f"cuda:{rank}"}`"""
    last = torch.cuda.device_count() - 1
    check(torch.load(SAVED_ON_A_GPU, map_location={GPU_TAG: f"cuda:{last}"})["x"], [1, 1], index=last)


def map_by_function():
    """`map_location=lambda storage, tag: storage.cuda(0)`"""
    check(torch.load(SAVED_ON_A_GPU, map_location=lambda storage, tag: storage.cuda(0))["x"], [1, 1], index=0)


def nested_round_trip():
    """Nested containers go and come back, and their text is left alone"""
    torch.save({"device": "cuda:0", "layers": [({"w": torch.ones(2).cuda()},)]}, "a.pt")
    loaded = torch.load("a.pt")
    assert loaded["device"] == "cuda:0"
    check(loaded["layers"][0][0]["w"], [1, 1])


def legacy_format():
    """The format from before zip files"""
    torch.save(torch.ones(2), "a.pt", _use_new_zipfile_serialization=False)
    check(torch.load("a.pt", map_location="cuda"), [1, 1])


def in_memory():
    """A file object"""
    torch.save(torch.ones(2).cuda(), file := io.BytesIO())
    check(torch.load(io.BytesIO(file.getvalue()), map_location="cuda"), [1, 1])


def weights_only():
    """`weights_only` refuses other classes unless it is turned off"""
    torch.save({"options": argparse.Namespace(), "x": torch.ones(2).cuda()}, "a.pt")
    check(torch.load("a.pt", map_location="cuda", weights_only=False)["x"], [1, 1])
    try:
        torch.load("a.pt", map_location="cuda", weights_only=True)
    except pickle.UnpicklingError:
        return
    raise AssertionError("it was loaded")


def safetensors_file():
    """`safetensors.torch.load_file(path, device="cuda")`"""
    safetensors.torch.save_file({"x": torch.ones(2).cuda()}, "a.safetensors")
    check(safetensors.torch.load_file("a.safetensors", device="cuda")["x"], [1, 1])


def safetensors_open():
    """`safe_open(path, "pt", device=0)`"""
    safetensors.torch.save_file({"x": torch.ones(2)}, "a.safetensors")
    with safetensors.safe_open("a.safetensors", "pt", device=0) as file:
        check(file.get_tensor("x"), [1, 1], index=0)
