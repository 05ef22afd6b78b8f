import os
import re
import sys
from pathlib import Path

import pytest

from tests.rigs import cann
from tests.rigs.cases import Program
from tests.rigs.npu_device import with_simulated_npu
from tests.rigs.runner import messages

pytestmark = [
    pytest.mark.slow,
    pytest.mark.quick_imports,
    pytest.mark.skipif(sys.platform != "linux", reason="torch_npu is built for Linux only"),
]

PROGRAMS = Path(__file__).with_name("programs")
NO_CUDA = ".*(CUDA|NVIDIA)"  # the words depend on the build of torch
HUGGING_FACE = Program(__file__, "programs/hugging_face.py")
FLASH = Program(__file__, "programs/flash.py")
REPLACED = "autopatch: warning: {}: flash_attention_2 needs a CUDA GPU, so transformers uses {} in its place"


def with_path(env, folder):
    return env | {"PYTHONPATH": f"{folder}{os.pathsep}{env.get('PYTHONPATH', '')}".rstrip(os.pathsep)}


@pytest.mark.parametrize(
    ("name", "devices", "error"),
    [
        ("device_maps", ["cpu", "cpu"], NO_CUDA),
        ("pipelines", ["cpu"], NO_CUDA),
        ("mixed_precision", ["cpu"], "--tf32 requires|Your setup doesn't support bf16"),
    ],
    ids=["device_maps", "pipelines", "mixed_precision"],
)
def test_transformers_and_accelerate_on_the_cpu(run, name, devices, error):
    done = run(HUGGING_FACE.until_disabled, name, *devices, features="cpu", env={"AUTOPATCH_STRICT": 1})
    assert re.search(f"off: ({error})", done.stdout)


@pytest.mark.parametrize(
    ("case", "devices"),
    [
        (HUGGING_FACE.device_maps, ["npu:0", "npu:1"]),
        (HUGGING_FACE.pipelines, ["npu:1"]),
        (HUGGING_FACE.mixed_precision, ["npu:0"]),
    ],
    ids=["device_maps", "pipelines", "mixed_precision"],
)
def test_transformers_and_accelerate_on_the_simulated_npu(run, case, devices):
    run(
        case, *devices, features="npu", env=with_path(with_simulated_npu(), PROGRAMS / "stub") | {"AUTOPATCH_STRICT": 1}
    )


@pytest.mark.parametrize("case", FLASH.checks, ids=str)
def test_flash_attention_and_questions_on_the_cpu(run, case):
    done = run(case, features="cpu")
    assert messages(done) == [REPLACED.format("cpu", chosen) for chosen in done.stdout.split()]


@pytest.mark.parametrize("case", [FLASH.check_questions, FLASH.check_a_soft_cap], ids=str)
def test_flash_attention_and_questions_on_the_simulated_npu(run, case):
    done = run(case, features="npu", env=with_path(with_simulated_npu(), PROGRAMS / "stub"))
    assert messages(done) == [REPLACED.format("npu", chosen) for chosen in done.stdout.split()]


@pytest.mark.parametrize(("model", "chosen"), [("Llama", "flash_attention_2"), ("Mistral", "sdpa")])
def test_the_npu_keeps_transformers_adapter_unless_there_is_a_window(run, model, chosen):
    done = run(FLASH.chosen, model, features="npu", env=with_path(with_simulated_npu(), PROGRAMS / "stub"))
    assert done.stdout.split() == [chosen]


def test_trainer_and_deepspeed_on_two_cpu_ranks(run):
    run(PROGRAMS / "launched.py", features="cpu", env={"DS_ACCELERATOR": "cuda", "AUTOPATCH_STRICT": 1})


def test_accelerate_and_deepspeed_pick_hccl_with_the_real_wheel(run):
    code = """
        import hccl, os, torch
        import deepspeed
        from accelerate import PartialState

        deepspeed.init_distributed("nccl", init_method=f"file://{os.path.abspath('rendezvous')}", rank=0, world_size=1)
        assert deepspeed.get_accelerator().device_name(1) == "npu:1" and hccl.started == [1]
        state = PartialState(backend="nccl")
        assert (state.backend, state.distributed_type, str(state.device)) == ("hccl", "MULTI_NPU", "npu:1")
        assert (torch.distributed.get_backend_config(), torch.distributed.get_backend()) == ("npu:hccl", "nccl")
    """
    launcher = {"RANK": 0, "LOCAL_RANK": 1, "WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 0}
    run(code, features="npu", env=with_path(cann.with_cann(2), PROGRAMS) | launcher | {"DS_ACCELERATOR": "cuda"})


def test_deepspeed_takes_the_cpu_where_torch_npu_sees_no_device(run):
    code = "import deepspeed; print(deepspeed.get_accelerator().communication_backend_name())"
    assert run(code, features="npu,cpu", env=cann.with_cann(0)).stdout.splitlines()[-1] == "gloo"
