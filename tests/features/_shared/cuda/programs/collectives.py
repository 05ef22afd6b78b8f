"""Collectives that a backend may lack, on two ranks that ask for NCCL. An argument is the rank of this process."""

import os
import subprocess
import sys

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


def outputs(work):
    return [each.tolist() for each in work.get_future().wait()]


def average(state, bucket):
    work = dist.all_reduce(bucket.buffer(), dist.ReduceOp.AVG, async_op=True)
    return work.get_future().then(lambda done: done.value()[0])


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

dist.reduce_scatter(uneven := doubles(*[0] * 2 * rank), [doubles(), doubles(LARGE, rank)], dist.ReduceOp.AVG)
assert uneven.tolist() == ([LARGE, 0.5] if rank else [])
dist.all_reduce(column := doubles([rank, 5])[:, 0], dist.ReduceOp.AVG)
assert column.tolist() == [0.5]
with torch.inference_mode():
    metric = doubles(rank)
dist.all_reduce(metric, dist.ReduceOp.AVG)
assert metric.tolist() == [0.5]
dist.all_reduce(weight := torch.nn.Parameter(doubles(rank)), dist.ReduceOp.AVG)
assert weight.tolist() == [0.5] and weight.is_leaf

assert outputs(dist.all_reduce(doubles(rank), dist.ReduceOp.AVG, async_op=True)) == [[0.5]]
assert outputs(dist.reduce_scatter(share, [doubles(rank)] * 2, dist.ReduceOp.AVG, async_op=True)) == [[0.5]]

if KIND == "cpu":  # the stand-in CANN has none of these
    dist.all_reduce(short := torch.tensor([rank + 1.0], dtype=torch.bfloat16).cuda())
    assert short.tolist() == [3]
    received = [torch.empty(rank + 1, 2).cuda() for _ in range(2)]
    sent = [torch.full((to + 1, 2), 10.0 * rank + to).cuda() for to in range(2)]
    expected = [[[10.0 * sender + rank] * 2] * (rank + 1) for sender in range(2)]
    assert outputs(dist.all_to_all(received, sent, async_op=True)) == [each.tolist() for each in received] == expected
    dist.all_reduce(whole := torch.tensor([rank + 1, -rank - 1]).cuda(), dist.ReduceOp.AVG)
    assert whole.tolist() == [1, -1]
    dist.all_reduce(loss := (3 * weight).relu(), dist.ReduceOp.AVG)
    loss.backward()
    assert weight.grad.tolist() == [3]  # autograd does not see a collective

    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1, bias=False).cuda())
    model.register_comm_hook(None, average)
    model(torch.tensor([[1.0 + rank, 10.0 + rank]]).cuda()).sum().backward()
    assert model.module.weight.grad.tolist() == [[1.5, 10.5]]

dist.destroy_process_group()
assert not other or other.wait() == 0
