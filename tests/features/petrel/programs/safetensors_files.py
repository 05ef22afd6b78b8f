"""Whole safetensors files, and parts of the test's a.safetensors."""

import os
import pathlib
import tempfile

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

ROOT = os.environ["ROOT"]
whole = np.arange(3, 3 + 2 * 2**20, dtype="int32").reshape(64, 32, -1)


def save_and_load():
    layer = torch.nn.Linear(300, 300)
    safetensors.torch.save_file(layer.state_dict(), ROOT + "/torch.safetensors", metadata={"format": "pt"})
    safetensors.torch.save_model(layer, ROOT + "/model.safetensors")
    safetensors.numpy.save_file({"weight": layer.weight.detach().numpy()}, pathlib.Path(ROOT, "numpy.safetensors"))
    for name in ("torch", "model", "numpy"):
        path = f"{ROOT}/{name}.safetensors"
        assert torch.equal(safetensors.torch.load_file(filename=path, device="cpu")["weight"], layer.weight)
        assert (safetensors.numpy.load_file(pathlib.Path(path))["weight"] == layer.weight.detach().numpy()).all()
    other = torch.nn.Linear(300, 300)
    safetensors.torch.load_model(other, ROOT + "/model.safetensors")
    assert torch.equal(other.weight, layer.weight)


def check_torch_load():
    assert (torch.load(ROOT + "/a.safetensors")["t3"].numpy() == whole).all()


def open_what_is_missing_or_junk():
    with pytest.raises(FileNotFoundError, match="missing"):
        safe_open(ROOT + "/missing.safetensors", "pt")
    for junk in (b"", b"short", bytes(range(256)) * 2000):
        pathlib.Path(ROOT, "junk").write_bytes(junk)
        with pytest.raises((SafetensorError, OSError)):
            safe_open(ROOT + "/junk", "pt")


def cold(framework, **options):
    os.environ["AUTOPATCH_CACHE_DIR"] = tempfile.mkdtemp(dir=os.environ["HOME"])
    return safe_open(ROOT + "/a.safetensors", framework, **options)


def check_slices():
    s = np.s_
    for index in (s[5], s[-1], s[3:60:7], s[-9:], s[7, 30:], s[7:8, 2, 5], s[:, 3], s[..., 9:11], s[None, 4], s[:]):
        with cold("pt") as file:
            assert (file.get_slice("t3")[index].numpy() == whole[index]).all(), index


def read_parts(**options):
    with cold(**options) as file:
        assert (np.asarray(file.get_slice("t3")[7:9, 30:]) == whole[7:9, 30:]).all()
        assert [int(file.get_tensor(name)[-1, -1, -1]) - 2 * 2**20 for name in file.keys()] == [*range(-1, 5)]
        with pytest.raises(SafetensorError):
            file.get_tensor("nothing")


def check_numpy():
    read_parts(framework="np")


def check_pread():
    read_parts(framework="pt", backend="pread")


def check_the_class_and_the_metadata():
    with cold("pt") as file:
        assert isinstance(file, safe_open) and not isinstance(whole, safe_open)
        assert file.metadata() == {"note": "hi"}


def check_all_tensors_at_once():
    with cold("pt") as file:
        assert (file.get_tensors()["t3"].numpy() == whole).all()
