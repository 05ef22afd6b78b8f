"""HCCL cannot run without hardware, so for the NPU these check what reaches torch."""

import os
import sys
from pathlib import Path

import pytest

from tests.rigs import cann
from tests.rigs.npu_device import with_simulated_npu

PROGRAMS = Path(__file__).with_name("programs")

GROUPS = """
import autopatch, hccl, torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh

def start(*args, **kwargs):
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group(*args, store=dist.HashStore(), rank=0, world_size=1, **kwargs)

def refusal(*args):
    try:
        start(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"

assert dist.is_nccl_available() and dist.is_backend_available("nccl")
for asked, config, named in [
    ("nccl", "npu:hccl", "nccl"),
    ("NCCL", "npu:hccl", "nccl"),
    ("cuda:nccl", "npu:hccl", "cuda:nccl"),
    ("cpu:gloo,cuda:nccl", "cpu:gloo,npu:hccl", "cpu:gloo,cuda:nccl"),
    ("hccl", "npu:hccl", "hccl"),
    (None, "npu:hccl", "undefined"),
    ("gloo", "cpu:gloo,cuda:gloo", "gloo"),
]:
    hccl.started.clear()
    start(asked)
    assert (dist.get_backend_config(), dist.get_backend()) == (config, named), asked
    assert len(hccl.started) == ("hccl" in config)
assert dist.get_backend_config(dist.new_group(backend=dist.Backend.NCCL)) == "npu:hccl"
assert refusal("cpu:gloo,cuda:gloo").startswith("Untranslatable: autopatch cannot run the backend 'cpu:gloo,cuda:gloo'")
assert "Duplicate device type cuda" in refusal("cuda:nccl,cuda:nccl")

for device in (torch.device("cuda", 1), 1):
    start(device_id=device)
    assert dist.group.WORLD.bound_device_id == torch.device("npu:1") and dist.get_backend() == "nccl"
start("nccl")
dist.barrier(device_ids=[1])
mesh = init_device_mesh("cuda", (1,), backend_override={0: "nccl"})
assert mesh.device_type == "npu" and dist.get_backend_config(mesh.get_group()) == "npu:hccl"
"""

MODULES = """
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel

torch.cuda.set_device(1)
for wrap in (
    lambda model: DistributedDataParallel(model.cuda(), [1], output_device="cuda:1", init_sync=False),
    lambda model: DistributedDataParallel(model.cuda(), device_ids=[torch.device("cuda")], init_sync=False),
    lambda model: FullyShardedDataParallel(model, device_id=torch.device("cuda", 1)),
    lambda model: fully_shard(model, mesh=mesh),
):
    model = wrap(torch.nn.Linear(2, 2))
    if isinstance(model, DistributedDataParallel):
        assert model.device_ids == [1] and model.output_device == 1
        model.register_comm_hook(None, noop_hook)  # the backend gives no result to wait for
    model(torch.ones(2).cuda()).sum().backward()
    assert {str(each.grad.device) for each in model.parameters()} == {"npu:1"}
dist.broadcast_object_list(["anything"], device=torch.device("cuda", 1))
"""

OFF = """
autopatch.disable()
assert not dist.is_nccl_available() and "NCCL built in" in refusal("nccl")
"""


@pytest.mark.slow
def test_two_cpu_ranks_that_ask_for_nccl_train_as_one_process_does(run):
    done = run(PROGRAMS / "two_ranks.py", "on", features="cpu", env={"AUTOPATCH_STRICT": 1})
    assert "autopatch:" not in done.stderr
    assert done.stdout.count("autopatch cannot run torch.distributed.split_group on the CPU") == 2
    off = run(PROGRAMS / "two_ranks.py", "off", check=False)
    assert off.returncode == 1 and "does not match the current compilation's accelerator" in off.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="torch_npu is built for Linux only")
@pytest.mark.parametrize(
    ("machine", "code"),
    [(with_simulated_npu, GROUPS + MODULES + OFF), (lambda: cann.with_cann(2), GROUPS + OFF)],
    ids=["simulated", "wheel"],
)
def test_nccl_becomes_hccl(run, machine, code):
    env = machine()
    run(code, features="npu", env=env | {"PYTHONPATH": f"{PROGRAMS}{os.pathsep}{env['PYTHONPATH']}"})
