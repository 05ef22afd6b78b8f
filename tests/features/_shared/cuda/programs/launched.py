"""Two ranks as a launcher starts them: Trainer and DeepSpeed, both asking for NCCL."""

import copy
import os
import time

import deepspeed
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from hugging_face import tiny_model, trainer_for

# Otherwise DeepSpeed compiles an extension first, which takes minutes.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False


def trained(checkpoint=None, **flags):
    """Each step sees all the data, so the number of ranks makes no difference."""
    recipe = {"optim": "sgd", "learning_rate": 1, "lr_scheduler_type": "constant", "max_grad_norm": 0}
    trainer = trainer_for(tiny_model(), **recipe, **flags)
    trainer.train(checkpoint)
    return trainer.model.state_dict()


def trainer(want):
    for checkpoint in (None, "run/checkpoint-1"):
        torch.testing.assert_close(trained(checkpoint, ddp_backend="nccl", per_device_train_batch_size=4), want)


def fsdp_plugin():
    AcceleratorState._reset_state(reset_partial_state=True)
    os.environ["ACCELERATE_USE_FSDP"] = "true"
    try:
        Accelerator()
    except RuntimeError as error:
        print(error, flush=True)


def zero(rank):
    torch.manual_seed(0)
    whole, batch = torch.nn.Linear(4, 2), torch.randn(4, 4)
    model = copy.deepcopy(whole).cuda()
    buckets = {"reduce_bucket_size": 1000, "allgather_bucket_size": 1000}
    config = {"train_micro_batch_size_per_gpu": 2, "zero_optimization": {"stage": 2, **buckets}}
    engine = deepspeed.initialize(model=model, optimizer=torch.optim.Adam(model.parameters()), config=config)[0]
    optimizer = torch.optim.Adam(whole.parameters())
    for _ in range(2):
        engine.backward(engine(batch.chunk(2)[rank].cuda()).square().mean())
        engine.step()
        optimizer.zero_grad()
        whole(batch).square().mean().backward()
        optimizer.step()
    torch.testing.assert_close(model.state_dict(), whole.state_dict())


def main(rank):
    want = trained(per_device_train_batch_size=8, save_strategy="no")
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    rendezvous = f"file://{os.path.abspath('rendezvous')}"
    deepspeed.init_distributed("nccl", auto_mpi_discovery=False, init_method=rendezvous, rank=rank, world_size=2)
    zero(rank)
    trainer(want)
    fsdp_plugin()
    torch.distributed.barrier()
    time.sleep(0.5)  # torch deadlocks if a Gloo group is destroyed while its thread is still freeing tensors
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(main, nprocs=2, start_method="fork")
