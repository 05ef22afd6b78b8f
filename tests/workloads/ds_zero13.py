"""DeepSpeed ZeRO-1 and ZeRO-3 on two CPU ranks: save, resume, consolidate. Usage: ds_zero13.py ROOT"""
import hashlib
import os
import runpy
import shutil
import sys
import tempfile
import time

os.environ.update(DS_ACCELERATOR="cpu", GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")

import deepspeed
import torch
import torch.multiprocessing as mp
from safetensors.torch import load_file


def train(stage, rank, root):
    def build(seed):
        torch.manual_seed(seed)
        net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
        zero = {"stage": stage, "reduce_bucket_size": 1000, "allgather_bucket_size": 1000,
                "stage3_gather_16bit_weights_on_model_save": True}
        config = {"train_micro_batch_size_per_gpu": 4, "zero_optimization": zero}
        return deepspeed.initialize(model=net, optimizer=torch.optim.Adam(net.parameters(), lr=1e-2), config=config)[0]

    def steps(engine, which):
        for step in which:
            x = torch.randn(4, 8, generator=torch.Generator().manual_seed(10 * step + rank))
            engine.backward(engine(x).square().mean())
            engine.step()

    def weights(engine):
        with deepspeed.zero.GatheredParameters(list(engine.module.parameters())):
            return {name: value.detach().clone() for name, value in engine.module.named_parameters()}

    first = build(0)
    steps(first, range(2))
    first.save_checkpoint(root, client_state={"cursor": 2})
    steps(first, range(2, 4))
    want = weights(first)

    second = build(1)
    path, client = second.load_checkpoint(root)
    assert path is not None and client["cursor"] == 2  # a missing checkpoint is only a warning
    steps(second, range(2, 4))
    assert all(torch.equal(v, want[k]) for k, v in weights(second).items())
    second.save_checkpoint(root, tag="final")
    second.save_16bit_model(os.path.join(root, "gathered"))

    if rank == 0:
        # The recovery script that lies in the checkpoint, as from the command line.
        with tempfile.TemporaryDirectory() as scratch:
            script = shutil.copy(os.path.join(root, "zero_to_fp32.py"), scratch)
            sys.argv = [script, root, os.path.join(root, "fp32"), "--safe_serialization"]
            runpy.run_path(script, run_name="__main__")
        merged = load_file(os.path.join(root, "fp32", "model.safetensors"))
        gathered = torch.load(os.path.join(root, "gathered", "pytorch_model.bin"))
        assert all(torch.equal(merged[k], v) and torch.equal(gathered[k], v) for k, v in want.items())
    torch.distributed.barrier()


def waiting(gather):
    def call(*args, **kwargs):
        if work := gather(*args, **kwargs):
            work.wait()
        return work

    return call


def worker(rank, root, rendezvous):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2")
    # ZeRO-3 waits only for the last of several gathers. They end in order on a GPU, but not on gloo.
    for name in ("all_gather", "all_gather_into_tensor"):
        setattr(torch.distributed, name, waiting(getattr(torch.distributed, name)))
    # Otherwise DeepSpeed compiles a shared-memory allreduce extension first, which takes minutes.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    deepspeed.init_distributed("gloo", auto_mpi_discovery=False, init_method=rendezvous, rank=rank, world_size=2)
    for stage in (1, 3):
        train(stage, rank, os.path.join(root, f"zero{stage}"))
    time.sleep(0.5)  # torch deadlocks if a Gloo group is destroyed while its thread is still freeing tensors
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    ROOT = sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch:
        # Forked ranks share the imports, which are most of the cost. dcp_ranks.py spawns its ranks.
        mp.start_processes(worker, (ROOT, f"file://{scratch}/rendezvous"), nprocs=2, start_method="fork")
    states = [load_file(os.path.join(ROOT, f"zero{stage}", "fp32", "model.safetensors")) for stage in (1, 3)]
    data = b"".join(v.numpy().tobytes() for state in states for _, v in sorted(state.items()))
    print("RESULT", hashlib.sha256(data).hexdigest()[:16])
