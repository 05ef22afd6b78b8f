"""Save tensors that keep changing, check every file, and print by how many KiB the process grew."""

import os
import resource

import torch
from held import LARGE

tensors = [torch.zeros(LARGE // 4) for _ in range(4)]
for step in range(200):
    torch.save({"step": step, "tensors": tensors}, f"{step}.pt")
    for tensor in tensors:
        tensor += 1
    if step == 9:
        early = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
grown_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - early
for step in range(200):
    loaded = torch.load(f"{step}.pt")
    assert loaded["step"] == step and all((tensor == step).all() for tensor in loaded["tensors"])
    os.remove(f"{step}.pt")
print(grown_kib)
