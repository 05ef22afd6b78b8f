"""Registers a backend named hccl that moves no data and notes each group that torch asks it for."""

import torch
from torch._C._distributed_c10d import FakeProcessGroup

started = []


def _start(options, _):
    started.append(options.group_size)
    return getattr(FakeProcessGroup, "_create_internal", FakeProcessGroup)(options.group_rank, options.group_size)


torch.distributed.Backend.register_backend("hccl", _start, extended_api=True, devices=["npu"])
