"""Turning the translation on and off, and choosing devices through the environment."""

import os
import subprocess
import sys

import pytest
import torch

import autopatch

ASCEND, CUDA = "ASCEND_RT_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"


def disable():
    def snapshot():
        return [dict(vars(each)) for each in (torch.cuda, torch.Tensor, torch.UntypedStorage)] + [{0: torch.ones}]

    before = snapshot()
    with autopatch.enabled("cpu"):
        with autopatch.enabled("npu"):
            pass
        assert torch.cuda.FloatTensor([1]).cuda().is_cuda
    for old, new in zip(before, snapshot(), strict=True):
        assert old.keys() == new.keys() and [name for name in old if old[name] is not new[name]] == []
    with pytest.raises((AssertionError, RuntimeError), match=r"not compiled with CUDA|no NVIDIA driver"):
        torch.ones(1).cuda()

    @torch.jit.script
    def scripted():
        return torch.ones(1)

    assert scripted().item() == 1 and torch.UntypedStorage(2).nbytes() == 2


def set_visible_devices():
    def child(**changes):
        command = [sys.executable, "-c", f"import os, torch; print(os.environ[{ASCEND!r}])"]
        return subprocess.run(command, env=os.environ | changes, capture_output=True).stdout.decode().strip()

    assert os.environ[ASCEND] == "0,1"
    os.environ[CUDA] = "1"
    assert os.environ[ASCEND] == "1" and child(CUDA_VISIBLE_DEVICES="0") == "0"
    os.environ[CUDA] = "-1"
    assert not torch.cuda.is_available()
    del os.environ[CUDA]
    assert ASCEND not in os.environ and torch.cuda.is_available()
    os.environ[ASCEND], os.environ[CUDA] = "1", "0"
    assert os.environ[ASCEND] == "1"
