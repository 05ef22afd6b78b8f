"""`torch.accelerator` and its kin, DataParallel, and torch.compile's default back end."""

import sys

import pytest

from tests.rigs import cann
from tests.rigs.cases import Program
from tests.rigs.npu_device import with_simulated_npu
from tests.rigs.runner import messages
from tests.rigs.warm import COMPILER

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]

GENERIC = Program(__file__, "programs/generic.py")
COMPILING = Program(__file__, "programs/compiling.py")
EAGERLY = "autopatch: warning: {}: torch.compile does not compile: the code runs eagerly ({})"
ONE_DEVICE = "autopatch: warning: {}: DataParallel runs the whole batch on one device; DistributedDataParallel uses all"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="torch_npu is built for Linux only")


@pytest.mark.parametrize("case", GENERIC.checks, ids=str)
def test_on_the_cpu(run, case):
    done = run(case, features="cpu", preload=COMPILER)
    assert messages(done) == ([ONE_DEVICE.format("cpu")] if "as_on_one_gpu" in str(case) else [])


@pytest.mark.parametrize("case", GENERIC.checks, ids=str)
def test_on_the_simulated_npu(run, case):
    done = run(case, features="npu", env=with_simulated_npu(), preload=COMPILER)
    assert messages(done) == ([ONE_DEVICE.format("npu")] if "as_on_one_gpu" in str(case) else [])


@on_linux
def test_torch_npu_spreads_data_parallel_over_its_devices(run):
    assert not messages(run(GENERIC.spread_over_two_devices, features="npu", env=cann.with_cpu_kernels(2)))


def test_every_mode_compiles_on_the_cpu(run):
    done = run(COMPILING.every_mode, features="cpu", env={"AUTOPATCH_STRICT": 1}, warm=False, timeout=600)
    assert done.stdout == "graphs: 5\n" and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("kind", "machine", "cause"),
    [
        ("cpu", lambda: {"CXX": "no-such-c++"}, "there is no C++ compiler named no-such-c++"),
        ("npu", with_simulated_npu, "triton-ascend is not installed"),
    ],
    ids=["cpu", "npu"],
)
def test_with_no_back_end_the_code_runs_eagerly_and_says_so_once(run, kind, machine, cause):
    done = run(COMPILING.a_model_and_another_back_end, features=kind, env=machine(), preload=COMPILER)
    assert (done.stdout, messages(done)) == ("graphs: 0\nown back end\n", [EAGERLY.format(kind, cause)])
