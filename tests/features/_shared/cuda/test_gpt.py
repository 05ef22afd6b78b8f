"""A training script that has "cuda" written all through it runs unchanged."""

import json
import re
from pathlib import Path

import pytest

from tests.rigs.npu_device import with_simulated_npu
from tests.rigs.runner import Runner
from tests.rigs.warm import COMPILER

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]

SCRIPT = Path(__file__).parents[3] / "workloads" / "cuda_gpt.py"
PORT_TO_CPU = {
    '"cuda"': '"cpu"',
    ".cuda()": "",
    ".pin_memory()": "",
    "torch.cuda.synchronize": "torch.cpu.synchronize",
    "torch.cuda.": "torch.",
}
EXACT = "--dtype float32 --dropout 0"  # each device and each rank draws its own random numbers
TORCHRUN = "-m torch.distributed.run --nproc-per-node 2 --local-addr 127.0.0.1 --rdzv-backend c10d"


def results(process):
    return [json.loads(line.split(" ", 1)[1]) for line in process.stdout.splitlines() if line.startswith("RESULT ")]


def train(run, script, *runs, **options):
    """The result of each run. They share their imports, which take longer than they do."""
    return [
        each
        for arguments in runs
        for each in results(run(script, *arguments.split(), warm=True, preload=COMPILER, **options))
    ]


def close_to(losses):
    return pytest.approx(losses, rel=0, abs=1e-5)


def assert_resumed(first, second, whole):
    assert (first["start"], second["start"]) == (0, 6)
    assert first["losses"] + second["losses"] == whole["losses"]
    assert second["scale"] == whole["scale"] == 2048  # it doubled three times, once across the break
    assert whole["dtype"] == "torch.float16" and whole["losses"][-1] < whole["losses"][0] / 2


@pytest.fixture(scope="module")
def plain_cpu(tmp_path_factory):
    """The float32 losses of the script ported by hand, with autopatch off: with dropout, and without."""
    run, text = Runner(tmp_path_factory.mktemp("plain")), SCRIPT.read_text()
    for old, new in PORT_TO_CPU.items():
        text = text.replace(old, new)
    (run.cwd / "ported.py").write_text(text)
    return [each["losses"] for each in train(run, run.cwd / "ported.py", "a --dtype float32", f"b {EXACT}")]


def test_it_fails_with_the_feature_off(run):
    result = run(SCRIPT, "out", check=False, warm=True, preload=COMPILER)
    assert result.returncode == 1 and re.search("not compiled with CUDA|no NVIDIA driver", result.stderr)


def test_on_the_cpu(run, plain_cpu):
    runs = ("a --steps 6", "a", "b", "c --dtype float32", "d --dtype bfloat16 --steps 2")
    first, second, whole, exact, bfloat16 = train(run, SCRIPT, *runs, features="cpu")
    assert_resumed(first, second, whole)
    assert exact["losses"] == close_to(plain_cpu[0])
    assert (bfloat16["device"], bfloat16["dtype"]) == ("cpu", "torch.bfloat16")


def test_on_the_simulated_npu_with_a_resume_from_a_bucket(run, bucket, plain_cpu):
    options = {"features": "npu,petrel", "env": with_simulated_npu()}
    [first] = train(run, SCRIPT, f"{bucket.url}/run --steps 6", **options)
    assert bucket.files() == ["run/rank0.pt"] and not list(run.cwd.iterdir())
    [second] = train(run, SCRIPT, f"{bucket.url}/run", **options)
    whole, exact = train(run, SCRIPT, "a", f"b {EXACT}", features="npu", env=with_simulated_npu())
    assert_resumed(first, second, whole)
    assert exact["losses"] == close_to(plain_cpu[1])
    assert {each["device"] for each in (second, whole, exact)} == {"npu:0"}


def test_two_ranks_that_ask_for_nccl_learn_what_one_does(run, plain_cpu):
    launch = [*TORCHRUN.split(), "--rdzv-endpoint", "127.0.0.1:0", SCRIPT, "out", *EXACT.split()]
    [result] = results(run(launch, features="cpu"))
    assert result["world"] == 2 and result["losses"] == close_to(plain_cpu[1])
