"""torch.distributed.checkpoint in one process, with a cluster named `lab`."""

import os
import pathlib

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint import format_utils

import autopatch

ROOT = os.environ["ROOT"]
state = {"a": torch.arange(3_000_000.0), "b": torch.ones(2, 2)}


def check(**where):
    target = {name: torch.zeros_like(value) for name, value in state.items()}
    dcp.load(target, **where)
    assert all(torch.equal(target[name], state[name]) for name in state)


def overwrite(root):
    dcp.save({"old": torch.zeros(1)}, checkpoint_id=root)
    dcp.async_save(state, checkpoint_id=root).result()
    check(checkpoint_id=root)


def named():
    overwrite(f"lab:{ROOT}/named")


def alias():
    overwrite(f"petrel{ROOT[2:]}/alias")


def path():
    overwrite(pathlib.Path(ROOT, "path"))


def split():
    dcp.save(state, checkpoint_id=f"lab:{ROOT}/named")
    format_utils.dcp_to_torch_save(f"lab:{ROOT}/named", f"lab:{ROOT}/merged.pt")
    format_utils.torch_save_to_dcp(f"lab:{ROOT}/merged.pt", f"lab:{ROOT}/split")
    check(checkpoint_id=f"{ROOT}/split")


def last():
    """Nobody waits for this save, which follows a time with the feature off."""
    dcp.save(state, checkpoint_id=f"lab:{ROOT}/named")
    autopatch.disable()
    with pytest.raises(RuntimeError, match="Cannot detect which StorageReader"):
        check(checkpoint_id=f"lab:{ROOT}/named")
    autopatch.enable("petrel")
    dcp.async_save(state, checkpoint_id=f"{ROOT}/last")


def check_threads():
    writer = dcp.FileSystemWriter(f"lab:{ROOT}/threads", single_file_per_rank=False, thread_count=2)
    dcp.save(state, storage_writer=writer)
    check(storage_reader=dcp.FileSystemReader(f"lab:{ROOT}/threads"))


def check_the_hugging_face_format():
    dcp.save(state, storage_writer=dcp.HuggingFaceStorageWriter(f"lab:{ROOT}/hf"))
    check(storage_reader=dcp.HuggingFaceStorageReader(f"lab:{ROOT}/hf"))


def check_errors():
    dcp.save(state, checkpoint_id=f"lab:{ROOT}/named")
    with pytest.raises(dcp.CheckpointException, match="already exists"):
        dcp.save(state, storage_writer=dcp.FileSystemWriter(f"{ROOT}/named", overwrite=False))
    with pytest.raises(dcp.CheckpointException):
        check(checkpoint_id=f"{ROOT}/absent")


def save_a_small_one():
    dcp.save({"a": torch.ones(2)}, checkpoint_id=ROOT + "/run")
