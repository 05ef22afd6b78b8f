"""Workers that read the weights of fake tensors which they inherited."""

import multiprocessing
import os

import safetensors.torch
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

ROOT = os.environ["ROOT"]
real = {str(number): torch.full([50_000], float(number)) for number in range(8)}
loaders = {"w.pt": torch.load, "w.st": safetensors.torch.load_file, ROOT + "/w.pt": torch.load}
torch.save(real, "w.pt"), torch.save(real, ROOT + "/w.pt"), safetensors.torch.save_file(real, "w.st")
with FakeTensorMode() as mode:
    loaded = [load(path) for path, load in loaders.items()]


def values(name):
    with mode:
        return {each[name].mean().item() for each in loaded for _ in range(40)}


values("0")  # so that the workers inherit files that are in use
with multiprocessing.get_context("fork").Pool(4) as pool:
    print(*pool.map(values, real))
