"""Two ranks as a launcher starts them: Trainer with DDP and FSDP, and DeepSpeed, all asking for NCCL."""

import copy
import os

import deepspeed
import torch
import transformers
from hugging_face import tiny_model, trainer_for

# Otherwise DeepSpeed compiles an extension first, which takes minutes.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False

# With so large an epsilon, a gradient's rounding stays small in the update.
ADAM = {"learning_rate": 1, "adam_epsilon": 1, "lr_scheduler_type": "constant", "max_grad_norm": 0}


def trained(checkpoint=None, **flags):
    """Each step sees all the data, so the number of ranks makes no difference."""
    trainer = trainer_for(tiny_model(), **ADAM, **flags)
    trainer.train(checkpoint)
    return trainer.model.state_dict()


def trainer(want):
    for checkpoint in (None, "run/checkpoint-1"):
        torch.testing.assert_close(trained(checkpoint, ddp_backend="nccl", per_device_train_batch_size=4), want)


def sharded(want):
    """The script saves at the end, as most do. An optimizer with a state shows that resuming restores its shards."""
    wrapping = {"transformer_layer_cls_to_wrap": "GPT2Block"}
    for version in (1, 2) if transformers.__version__ >= "5" else (None,):
        flags = {"fsdp": "full_shard auto_wrap", "fsdp_config": wrapping | ({"version": version} if version else {})}
        for checkpoint in (None, "run/checkpoint-1"):
            trainer = trainer_for(tiny_model(), **ADAM, **copy.deepcopy(flags), per_device_train_batch_size=4)
            trainer.train(checkpoint)
            held = sum(getattr(each, "_local_tensor", each).numel() for each in trainer.model.parameters())
            assert held < 0.6 * sum(each.numel() for each in want.values()), (version, held)
            trainer.save_model("final")
            torch.distributed.barrier()
            torch.testing.assert_close(type(tiny_model()).from_pretrained("final").state_dict(), want)
            torch.distributed.barrier()
    trainer = trainer_for(tiny_model(), fsdp="full_shard", fp16=True, optim="adamw_torch", save_strategy="no")
    assert trainer.train().training_loss > 0 and trainer.accelerator.scaler.is_enabled()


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
    sharded(want)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(main, nprocs=2, start_method="fork")
