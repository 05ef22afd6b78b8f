"""Two ranks, each with half of a batch, against one float64 model with all of it."""

import os

import apex
import pytest
import torch

dist, nn = torch.distributed, torch.nn


def on_two_ranks(function):
    def work(rank):
        dist.init_process_group("nccl", f"file://{os.path.abspath('rendezvous')}", rank=rank, world_size=2)
        function(rank)
        dist.barrier()

    torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")


def network(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 2))


def train(rank):
    torch.manual_seed(9)
    x = torch.randn(2, 8, 3)
    exact = network(0).double()
    sum(exact(each).square().mean() for each in x.double()).backward()
    sums = {"gradient_average": False, "message_size": 5}
    for options in ({}, {"gradient_predivide_factor": 4.0, "allreduce_always_fp32": True}, sums):
        model = apex.parallel.DistributedDataParallel(apex.parallel.convert_syncbn_model(network(rank)), **options)
        for switch, batch in zip((model.disable_allreduce, model.enable_allreduce), x, strict=True):
            switch()
            model(batch.chunk(2)[rank]).square().mean().backward()
        got = [each.grad.double() / (2 if options is sums else 1) for each in model.parameters()]
        torch.testing.assert_close(got, [each.grad for each in exact.parameters()], atol=1e-5, rtol=0)
        wanted = {f"module.{name}": value for name, value in exact.state_dict().items()}
        torch.testing.assert_close(dict(model.state_dict()), wanted, check_dtype=False, atol=1e-5, rtol=0)

    branches = nn.ParameterList([torch.ones(1) for _ in range(3)])
    apex.parallel.DistributedDataParallel(branches)
    (4 * branches[rank]).backward()
    assert [each.grad for each in branches] == [2, 2, None]

    apex.parallel.Reducer([mine := torch.tensor([2.0 * rank])]).reduce()
    assert mine == 1 and dist.get_world_size(apex.parallel.create_syncbn_process_group(1)) == 1


def check_two_ranks():
    on_two_ranks(train)


def check_batch_norm_with_channels_last_a_residual_and_a_relu():
    x, z = torch.randn(2, 3, 5, 4), torch.randn(2, 3, 5, 4)
    centred = x.double() - x.double().mean((0, 1, 2))
    wanted = (centred / (centred.square().mean((0, 1, 2)) + 1e-5).sqrt() + z).relu()
    torch.testing.assert_close(apex.parallel.SyncBatchNorm(4, channel_last=True, fuse_relu=True)(x, z), wanted.float())


def check_ddp_refuses_what_it_lacks():
    with pytest.raises(NotImplementedError, match="retain_allreduce_buffers"):
        apex.parallel.DistributedDataParallel(network(0), retain_allreduce_buffers=True)
