"""A group is freed while Gloo's thread waits for the interpreter's lock."""

import faulthandler
import gc
import hashlib
import threading
from pathlib import Path

import torch
import torch.distributed as dist

import autopatch


def keep_gloo_busy():
    """A callback runs in Gloo's thread, unless the work is done before it is added."""
    busy = threading.Event()

    def linger(future):
        if threading.current_thread() is not threading.main_thread():
            busy.set()
            hashlib.pbkdf2_hmac("sha256", b"", b"", 500_000)  # computes without the lock, and then needs it

    while not busy.wait(0.01):
        dist.all_reduce(torch.ones(1 << 20), async_op=True).get_future().add_done_callback(linger)


def train(holder, seconds):
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    model = torch.nn.Linear(1, 1).cuda()
    if holder == "ddp":
        model = torch.nn.parallel.DistributedDataParallel(model, [0])
    model(torch.ones(1).cuda()).backward()
    keep_gloo_busy()
    faulthandler.dump_traceback_later(float(seconds), exit=True)  # needs no lock
    dist.destroy_process_group()


def main(holder, seconds, left_out=None):
    if left_out:
        autopatch.enable(f"cpu,-{left_out}")
    train(holder, seconds)
    gc.collect()
    faulthandler.cancel_dump_traceback_later()
    print("Gloo's threads:", sum("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm")))


def leave():
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    keep_gloo_busy()
