"""Ordinary CUDA code, and the toy's answers to it."""

import pytest
import torch
import torch.distributed as dist
import torch_toy


def check_tensors():
    made = [torch.ones(2).cuda(), torch.ones(2).to("cuda:0"), torch.empty(2, device="cuda")]
    made.append(torch.nn.Linear(2, 2).cuda().weight)
    assert [(each.device.type, each.is_cuda) for each in made] == [("toy", True)] * 4
    assert made[0].type() == "torch.cuda.FloatTensor"


def check_torch_cuda():
    assert torch.cuda.is_available() and torch.cuda.device_count() == 3
    assert (torch.cuda.get_device_name(), torch.cuda.memory_allocated()) == ("Toy 9000", 1234)
    properties = torch.cuda.get_device_properties(0)
    assert (properties.total_memory, properties.multi_processor_count, properties.major) == (1 << 20, 7, 7)
    torch.cuda.synchronize("cuda:2")
    assert torch_toy.calls == [("synchronize", torch.device("toy:2"))]


def check_the_vendors_package_gets_the_truth():
    assert torch.cuda.is_available() and not torch_toy.sees_cuda()


def check_autocast():
    x = torch.ones(2, 2).cuda()
    with torch.autocast("cuda"):
        assert torch.mm(x, x).dtype == torch.float16 and torch.is_autocast_enabled()
    assert torch.mm(x, x).dtype == torch.float32


def check_nccl():
    assert dist.is_nccl_available()
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    assert (dist.get_backend(), dist.get_backend_config()) == ("nccl", "toy:toyccl")
    assert torch_toy.calls == [("toyccl", 1)]


def check_refusals_name_the_toy():
    with pytest.raises(RuntimeError, match=r"torch\.cuda\.temperature on the TOY"):
        torch.cuda.temperature()
    with pytest.raises(RuntimeError, match=r"port it to torch\.toy\.ToyGraph"):
        torch.cuda.CUDAGraph()
