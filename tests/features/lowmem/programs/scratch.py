"""Prints how many MiB of scratch files it holds, before and after it frees a layer, and waits."""

import os
import sys

import torch


def reserved():
    paths = (f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd"))
    return sum(os.stat(path).st_blocks for path in paths if "scratch" in os.path.realpath(path)) * 512 >> 20


first, second = (torch.nn.Linear(1024, 1024) for _ in range(2))
print(reserved())
del first
print(reserved(), flush=True)
sys.stdin.read()
