"""Collectives that a backend may lack, on two ranks that ask for NCCL. An argument is the rank of this process."""

import os
import subprocess
import sys
import time

import torch
import torch.distributed as dist

rank = int(sys.argv[1]) if sys.argv[1:] else 0
other = None if rank else subprocess.Popen([sys.executable, __file__, "1"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl", init_method=f"file://{os.path.abspath('rendezvous')}", rank=rank, world_size=2)
KIND = os.environ["AUTOPATCH"]
LARGE = 2**24 + 1


def doubles(*values):
    return torch.tensor(values, dtype=torch.float64, device="cuda")


def reduced(*args, **kwargs):
    dist.all_reduce(tensor := doubles(LARGE + 2 * rank, 0.1 * (rank + 1)), *args, **kwargs)
    assert (tensor.dtype, tensor.device.type) == (torch.float64, KIND)
    return tensor.tolist()


dist.all_reduce(single := torch.tensor([rank + 1.0]).cuda())
assert single.tolist() == [3]

assert reduced() == [2 * LARGE + 2, 0.1 + 0.2]
assert reduced(dist.ReduceOp.AVG) == [LARGE + 1, (0.1 + 0.2) / 2]
assert reduced(op=dist.ReduceOp.MAX) == [LARGE + 2, 0.2]
assert reduced(dist.ReduceOp.MIN, dist.group.WORLD) == [LARGE, 0.1]
assert reduced(dist.ReduceOp.PRODUCT) == [LARGE * (LARGE + 2), 0.1 * 0.2]
alone = dist.new_group([1])
assert reduced(group=alone) == [LARGE + 2 * rank, 0.1 * (rank + 1)]

dist.all_reduce(tensor=(scalar := doubles(LARGE).squeeze()), async_op=True).wait()
assert scalar.tolist() == 2 * LARGE
many = torch.arange(2**20 + 2, dtype=torch.float64).view(2, -1)
dist.all_reduce(total := many.clone().cuda())
assert torch.equal(total.cpu(), 2 * many)

dist.reduce(count := doubles(LARGE), 1)
assert not rank or count.tolist() == [2 * LARGE]
dist.reduce_scatter(share := doubles(0), [doubles(LARGE), doubles(rank)])
assert share.tolist() == [1 if rank else 2 * LARGE]
dist.reduce_scatter_tensor(share, doubles(rank, LARGE))
assert share.tolist() == [2 * LARGE if rank else 1]
dist.reduce_scatter_tensor(share, doubles(rank, LARGE), dist.ReduceOp.AVG)
assert share.tolist() == [LARGE if rank else 0.5]
dist.all_gather_into_tensor(both := doubles(0, 0), doubles(rank + 1))
assert both.tolist() == [1, 2]

if KIND == "cpu":  # the stand-in HCCL has none of these
    dist.all_reduce(short := torch.tensor([rank + 1.0], dtype=torch.bfloat16).cuda())
    assert short.tolist() == [3]
    received = [torch.empty(rank + 1, 2).cuda() for _ in range(2)]
    dist.all_to_all(
        received, [torch.full((to + 1, 2), 10.0 * rank + to).cuda() for to in range(2)], async_op=True
    ).wait()
    assert [each.tolist() for each in received] == [[[10.0 * sender + rank] * 2] * (rank + 1) for sender in range(2)]

time.sleep(0.5)  # torch deadlocks if a Gloo group is destroyed while its thread is still freeing tensors
dist.destroy_process_group()
assert not other or other.wait() == 0
