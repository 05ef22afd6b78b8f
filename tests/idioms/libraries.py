"""Distributed training, with one rank, and libraries"""

import torch
import torch.distributed as dist
from support import TARGET, check


def _start(backend="nccl", **options):
    dist.init_process_group(backend, store=dist.FileStore("store", 1), rank=0, world_size=1, **options)


def _check_gradient(model):
    model(torch.ones(1, 2).cuda()).sum().backward()
    check(next(model.parameters()).grad.flatten()[:2], [1, 1])


def process_group():
    """`init_process_group("nccl")` and `new_group(backend="nccl")`"""
    _start()
    assert dist.is_nccl_available()
    assert dist.get_world_size(dist.new_group([0], backend="nccl")) == 1


def compound_backend():
    """`init_process_group("cpu:gloo,cuda:nccl")`"""
    _start("cpu:gloo,cuda:nccl")
    assert f"{TARGET}:" in dist.get_backend_config()


def collective():
    """`device_id=torch.device("cuda:0")` and `all_reduce`"""
    _start(device_id=torch.device("cuda:0"))
    dist.all_reduce(x := torch.ones(2).cuda())
    check(x, [1, 1])


def data_parallel():
    """`DistributedDataParallel(model, device_ids=[0])`"""
    _start()
    _check_gradient(torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).cuda(), device_ids=[0]))


def sharded():
    """`FullyShardedDataParallel(model, device_id=0)`"""
    from torch.distributed.fsdp import FullyShardedDataParallel

    _start()
    _check_gradient(FullyShardedDataParallel(torch.nn.Linear(2, 1), device_id=0))


def mesh():
    """`init_device_mesh("cuda", (1,))`"""
    from torch.distributed.device_mesh import init_device_mesh

    _start()
    assert init_device_mesh("cuda", (1,)).device_type == TARGET


def device_map():
    """transformers' `from_pretrained(device_map="cuda")`"""
    from transformers import GPT2Config, GPT2Model

    saved = GPT2Model(GPT2Config(n_layer=1, n_embd=4, n_head=1, n_positions=4, vocab_size=4))
    saved.save_pretrained("model")
    check(GPT2Model.from_pretrained("model", device_map="cuda").wte.weight, saved.wte.weight)


def accelerator():
    """accelerate's `prepare`, with inputs moved by `.cuda()`"""
    from accelerate import Accelerator

    _check_gradient(Accelerator().prepare(torch.nn.Linear(2, 1)))
