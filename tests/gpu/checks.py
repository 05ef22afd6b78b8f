"""On an NVIDIA GPU. pytest collects this file only when it is named, so CI does not; see docs/development.md."""

import json
import os
from pathlib import Path

import pytest

from tests.rigs.cases import Program
from tests.rigs.runner import Runner, messages

FEATURES = Path(__file__).parents[1] / "features"
DEVICES, SAVING, STAND_INS = (Program(__file__, f"programs/{name}.py") for name in ("devices", "saving", "stand_ins"))
KERNELS = [f"kernels/{name}" for name in ("flash_attention", "flash_layers", "extensions", "xformers_ops")]
FORMULAS = [
    case
    for name in (*KERNELS, "apex_optimizers", "apex_norms", "apex_amp")
    for case in Program(__file__, FEATURES / f"cuda_libs/programs/{name}.py").checks
    if "two_ranks" not in case.function  # it forks, which CUDA does not survive
]


@pytest.fixture
def run(tmp_path):
    runner = Runner(tmp_path / "run")
    runner.env |= {name: os.environ.get(name) for name in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")}
    runner.env |= {"NCCL_SOCKET_IFNAME": "lo", "TORCHINDUCTOR_COMPILE_THREADS": 1, "AUTOPATCH_STRICT": 1}
    runner.env["TORCHINDUCTOR_CACHE_DIR"] = tmp_path / "inductor"
    return lambda *args, **options: runner(*args, warm=False, **options)


@pytest.mark.parametrize("features", ["npu", "cpu", "npu,cpu,cuda-libs,async-save"])
def test_training_is_the_same_to_the_bit(run, features):
    ours = run(DEVICES.train, features=features)
    assert ours.stdout == run(DEVICES.train).stdout and not messages(ours)


@pytest.mark.parametrize("features", ["npu", "npu,cpu"])
@pytest.mark.parametrize("case", DEVICES.checks, ids=str)
def test_standing_down(run, case, features):
    run(case, features=features, env={"PYTHONPATH": FEATURES / "npu/programs"})


@pytest.mark.parametrize("features", ["npu", "cpu"])
def test_doctor(run, features):
    def findings(*options):
        return json.loads(run(["-m", "autopatch", "doctor", "--json", *options], features=features).stdout)["findings"]

    assert any(each["detail"].endswith("this machine has a CUDA GPU") for each in findings())
    assert any(each["detail"] == "a CUDA GPU, so nothing is translated" for each in findings("--device"))


@pytest.mark.parametrize("case", SAVING.checks, ids=str)
def test_async_save(run, case):
    run(case, features="async-save", env={"PYTHONPATH": FEATURES / "async_save/programs"})


@pytest.mark.parametrize("case", STAND_INS.checks, ids=str)
def test_stand_ins(run, case):
    assert not messages(run(case, features="npu,cuda-libs"))


@pytest.mark.parametrize("case", FORMULAS, ids=lambda case: f"{case.file.stem}-{case}")
def test_against_the_formula(run, case):
    run(STAND_INS.with_cuda_inputs, case.file, case.function, features="cuda-libs")


@pytest.mark.skipif("REAL_XFORMERS" not in os.environ, reason="REAL_XFORMERS names no folder with xformers")
def test_against_the_real_xformers(run):
    real = run(STAND_INS.xformers, "real", features="cuda-libs", env={"PYTHONPATH": os.environ["REAL_XFORMERS"]})
    assert not messages(real)
    run(STAND_INS.xformers, "stand-in", features="cuda-libs")
