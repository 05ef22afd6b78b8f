"""Opens a file for torch before torch has been imported."""

import sys

import numpy
import safetensors.numpy

import autopatch

safetensors.numpy.save_file({"x": numpy.ones(2)}, "x.safetensors")
assert "torch" not in sys.modules
with safetensors.safe_open("x.safetensors", "pt", device="cuda:0") as file:
    assert file.get_tensor("x").device.type == "cpu"
assert [row.state for row in autopatch.status() if row.name == "cpu.load-onto-present-device"] == ["applied"]
