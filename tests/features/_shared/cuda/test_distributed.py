"""HCCL cannot run without hardware, so for the NPU these check what reaches torch."""

import sys
from pathlib import Path

import pytest

from tests.rigs import cann
from tests.rigs.cases import Program
from tests.rigs.npu_device import with_simulated_npu
from tests.rigs.warm import COMPILER

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]

PROGRAMS = Path(__file__).with_name("programs")


GROUPS = Program(__file__, "programs/groups.py")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="torch_npu is built for Linux only")
on_each_rig = pytest.mark.parametrize(
    "machine", [with_simulated_npu, lambda: cann.with_cann(2)], ids=["simulated", "wheel"]
)


def test_two_cpu_ranks_that_ask_for_nccl_train_as_one_process_does(run):
    done = run(PROGRAMS / "two_ranks.py", "on", features="cpu", env={"AUTOPATCH_STRICT": 1})
    assert "autopatch:" not in done.stderr
    assert done.stdout.count("autopatch cannot run torch.distributed.split_group on the CPU") == 2
    off = run(PROGRAMS / "two_ranks.py", "off", check=False)
    assert off.returncode == 1 and "does not match the current compilation's accelerator" in off.stderr


@on_linux
@pytest.mark.parametrize(
    ("asked", "config", "named"),
    [
        ("nccl", "npu:hccl", "nccl"),
        ("NCCL", "npu:hccl", "nccl"),
        ("cuda:nccl", "npu:hccl", "cuda:nccl"),
        ("cpu:gloo,cuda:nccl", "cpu:gloo,npu:hccl", "cpu:gloo,cuda:nccl"),
        ("hccl", "npu:hccl", "hccl"),
        ("", "npu:hccl", "undefined"),
        ("gloo", "cpu:gloo,cuda:gloo", "gloo"),
    ],
)
@on_each_rig
def test_nccl_becomes_hccl(run, machine, asked, config, named):
    run(GROUPS.backend, asked, config, named, features="npu", env=machine())


@on_linux
@pytest.mark.parametrize("case", GROUPS.checks, ids=str)
@on_each_rig
def test_groups(run, machine, case):
    run(case, features="npu", env=machine())


@on_linux
@pytest.mark.parametrize("wrapper", ["ddp", "ddp-device", "fsdp", "fully-shard"])
def test_wrapped_modules_train_on_the_npu(run, wrapper):
    run(GROUPS.train, wrapper, features="npu", env=with_simulated_npu(), preload=COMPILER)
