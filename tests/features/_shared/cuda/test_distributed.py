"""Process groups. On the NPU most check what reaches torch; the real HCCL backend runs on a stand-in library."""

import sys
from pathlib import Path

import pytest

from tests.rigs import cann
from tests.rigs.cases import Program
from tests.rigs.npu_device import with_simulated_npu
from tests.rigs.versions import has, needs
from tests.rigs.warm import COMPILER

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]

PROGRAMS = Path(__file__).with_name("programs")


GROUPS = Program(__file__, "programs/groups.py")
GLOO_EXIT = Program(__file__, "programs/gloo_exit.py")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="torch_npu is built for Linux only")
on_each_rig = pytest.mark.parametrize(
    "machine", [with_simulated_npu, lambda: cann.with_cann(2)], ids=["simulated", "wheel"]
)


@needs("torch>=2.9")
def test_two_cpu_ranks_that_ask_for_nccl_train_as_one_process_does(run):
    done = run(PROGRAMS / "two_ranks.py", "on", features="cpu", env={"AUTOPATCH_STRICT": 1})
    assert "autopatch:" not in done.stderr
    assert done.stdout.count("autopatch cannot run torch.distributed.split_group on the CPU") == 2
    off = run(PROGRAMS / "two_ranks.py", "off", check=False)
    assert off.returncode == 1 and "init_process_group" in off.stderr
    if has("torch==2.13.*"):
        assert "does not match the current compilation's accelerator" in off.stderr


@on_linux
@pytest.mark.parametrize("kind", ["cpu", "npu"])
def test_two_ranks_have_nccls_collectives_and_reduce_float64_exactly(run, kind):
    machine = cann.with_cann(2) if kind == "npu" else {}
    run(PROGRAMS / "collectives.py", features=kind, env=machine | {"AUTOPATCH_STRICT": 1})


@on_linux
@pytest.mark.parametrize("holder", ["group", "ddp"])
def test_a_gloo_group_is_freed_while_its_thread_is_busy(run, holder):
    assert run(GLOO_EXIT.main, holder, 60, features="cpu", preload=COMPILER).stdout.endswith("Gloo's threads: 0\n")


@on_linux
def test_python_waits_for_a_busy_gloo_thread_before_it_ends(run):
    run(GLOO_EXIT.leave, features="cpu", preload=COMPILER)


@on_linux
def test_without_the_patch_that_deadlocks(run):
    done = run(GLOO_EXIT.main, "ddp", 1, "cpu.free-ddp-unlocked", features="cpu", preload=COMPILER, check=False)
    assert "Timeout" in done.stderr


@on_linux
def test_hccl_itself_refuses_float64(run):
    code = """
        import torch, torch.distributed as dist
        dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
        dist.all_reduce(torch.ones(1, dtype=torch.float64).cuda())
    """
    done = run(code, features="npu,-reduce-by-gathering", env=cann.with_cann(2), check=False)
    assert "Unsupported data type" in done.stderr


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
