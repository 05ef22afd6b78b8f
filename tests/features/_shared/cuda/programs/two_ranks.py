"""CUDA code for two ranks, each part compared with one process that sees the whole batch."""

import copy
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import CPUOffload, FullStateDictConfig, FullyShardedDataParallel, StateDictType, fully_shard
from torch.distributed.tensor import Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close


def groups_and_collectives(rank, device):
    assert dist.get_backend() == dist.Backend.NCCL
    compiled = torch.compile(lambda x: x + (dist.get_backend() == "nccl") + dist.is_nccl_available(), backend="eager")
    assert compiled(torch.zeros(1)).item() == 2
    assert dist.get_backend(dist.new_group()) == "nccl"
    assert dist.get_backend(dist.new_group(backend="gloo")) == "gloo"
    alone = dist.new_group([0], None, dist.Backend.NCCL, device_id=device)
    assert rank or dist.get_backend(alone) == "nccl"
    both = dist.new_group(backend="cpu:gloo,cuda:nccl")
    assert dist.get_backend(both) == "cpu:gloo,cuda:nccl"

    for group in (None, both):
        assert (group or dist.group.WORLD)._get_backend(device).size() == 2
        value = torch.full([2], rank + 1.0, device=device)
        dist.all_reduce(value, dist.ReduceOp.AVG, group)
        assert value.tolist() == [1.5, 1.5]
    parts = list(torch.empty(2, 1, device=device))
    dist.all_to_all(parts, list(torch.full([2, 1], float(rank), device=device)))
    assert torch.cat(parts).tolist() == [0, 1]
    dist.reduce_scatter(parts[0], [torch.ones(1, device=device)] * 2)
    assert parts[0].item() == 2

    stacked, part = torch.empty(2, 3, device=device), torch.empty(3, device=device)
    dist.all_gather_into_tensor(stacked, torch.full([3], float(rank), device=device))
    dist.reduce_scatter_tensor(part, input=stacked)
    assert stacked[:, 0].tolist() == [0, 1] and part.tolist() == [2 * rank] * 3
    try:
        dist.split_group(split_ranks=[[0], [1]])
    except RuntimeError as error:
        print(error, flush=True)

    objects = [{"from": rank}]
    dist.broadcast_object_list(objects, 1, None, device)
    assert objects == [{"from": 1}]
    if rank:
        dist.recv_object_list(objects, 0, device=device)
        assert objects == ["cuda"]
    else:
        dist.send_object_list(["cuda"], 1, device=device)
    dist.barrier(device_ids=[rank])


def ddp_with_sync_batch_norm(rank, device):
    for options, split in (({}, 2), ({"momentum": None, "affine": False}, 0)):
        whole = nn.Sequential(nn.Conv1d(2, 3, 1), nn.BatchNorm1d(3, **options), nn.Tanh())
        batch = torch.randn(6, 2, 4)
        model = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(whole)).cuda(rank)
        model = DistributedDataParallel(model, [rank], output_device=device)
        for _ in range(2):
            whole(batch).sum().backward()
            (2 * model(batch.tensor_split([split])[rank].to(device)).sum()).backward()
        assert_close([each.grad for each in model.parameters()], [each.grad for each in whole.parameters()])
        assert_close(model.module.state_dict(), whole.state_dict())
        assert_close(model.eval()(batch), whole.eval()(batch))


def sharding(rank, device):
    mesh = init_device_mesh("cuda", (2,), backend_override={0: "nccl"})
    assert distribute_tensor(torch.arange(4.0).cuda(), mesh, [Shard(0)]).to_local().tolist() == [2 * rank, 2 * rank + 1]
    for shard in (
        lambda model: FullyShardedDataParallel(model, device_id=torch.cuda.current_device()),
        lambda model: FullyShardedDataParallel(model.to(device), use_orig_params=True, sync_module_states=True),
        lambda model: FullyShardedDataParallel(model, device_id=device, cpu_offload=CPUOffload(True)),
        lambda model: fully_shard(model.to(device), mesh=mesh),
        lambda model: fully_shard(model.to(device)),
    ):
        whole, batch = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2)), torch.randn(4, 4)
        sharded = shard(copy.deepcopy(whole))
        for model, inputs in ((whole, batch), (sharded, batch.chunk(2)[rank].to(device))):
            optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
            for _ in range(2):
                optimizer.zero_grad()
                model(inputs).square().mean().backward()
                optimizer.step()
        if isinstance(sharded, FullyShardedDataParallel):
            sharded.set_state_dict_type(sharded, StateDictType.FULL_STATE_DICT, FullStateDictConfig(True, True))
            assert_close(sharded.state_dict(), {} if rank else whole.state_dict())
        assert_close(sharded(batch), whole(batch))


def main(rank, rendezvous):
    device = torch.device("cuda", rank)
    dist.init_process_group("nccl", rendezvous, rank=rank, world_size=2, device_id=device)
    assert dist.is_nccl_available() and dist.is_backend_available("cpu:gloo,cuda:nccl")
    torch.cuda.set_device(device)
    torch.manual_seed(0)
    for part in (groups_and_collectives, ddp_with_sync_batch_norm, sharding):
        part(rank, device)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(main, (f"file://{os.path.abspath(sys.argv[1])}",), 2, start_method="fork")
