"""Process groups and wrapped modules on the NPU, asked for as on a GPU."""

import hccl
import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel

import autopatch


def start(*args, **kwargs):
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group(*args, store=dist.HashStore(), rank=0, world_size=1, **kwargs)


def refusal(*args):
    try:
        start(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def backend(asked, config, named):
    start(asked or None)
    assert (dist.get_backend_config(), dist.get_backend()) == (config, named), asked
    assert len(hccl.started) == ("hccl" in config)


def check_nccl_is_available():
    assert dist.is_nccl_available() and dist.is_backend_available("nccl")


def check_a_new_group():
    start("gloo")
    assert dist.get_backend_config(dist.new_group(backend=dist.Backend.NCCL)) == "npu:hccl"


def check_the_backend_for_cuda():
    start("cpu:gloo,cuda:nccl")
    group = dist.group.WORLD
    assert group._get_backend(torch.device("cuda")) is group._get_backend(torch.device("npu"))


def check_refusals():
    assert refusal("cpu:gloo,cuda:gloo").startswith(
        "Untranslatable: autopatch cannot run the backend 'cpu:gloo,cuda:gloo'"
    )
    assert "Duplicate device type cuda" in refusal("cuda:nccl,cuda:nccl")


def check_bound_devices():
    for device in (torch.device("cuda", 1), 1):
        start(device_id=device)
        assert dist.group.WORLD.bound_device_id == torch.device("npu:1") and dist.get_backend() == "nccl"
    start("nccl")
    dist.barrier(device_ids=[1])


def start_a_mesh():
    start("nccl")
    return init_device_mesh("cuda", (1,), backend_override={0: "nccl"})


def check_a_mesh():
    mesh = start_a_mesh()
    assert mesh.device_type == "npu" and dist.get_backend_config(mesh.get_group()) == "npu:hccl"


def check_disabling():
    start_a_mesh()
    autopatch.disable()
    assert not dist.is_nccl_available() and "NCCL built in" in refusal("nccl")


def train(wrapper):
    mesh = start_a_mesh()
    torch.cuda.set_device(1)
    wrap = {
        "ddp": lambda model: DistributedDataParallel(model.cuda(), [1], output_device="cuda:1", init_sync=False),
        "ddp-device": lambda model: DistributedDataParallel(
            model.cuda(), device_ids=[torch.device("cuda")], init_sync=False
        ),
        "fsdp": lambda model: FullyShardedDataParallel(model, device_id=torch.device("cuda", 1)),
        "fully-shard": lambda model: fully_shard(model, mesh=mesh),
    }[wrapper]
    model = wrap(torch.nn.Linear(2, 2))
    if isinstance(model, DistributedDataParallel):
        assert model.device_ids == [1] and model.output_device == 1
        model.register_comm_hook(None, noop_hook)  # the backend gives no result to wait for
    model(torch.ones(2).cuda()).sum().backward()
    assert {str(each.grad.device) for each in model.parameters()} == {"npu:1"}
    dist.broadcast_object_list(["anything"], device=torch.device("cuda", 1))
