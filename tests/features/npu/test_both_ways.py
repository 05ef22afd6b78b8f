"""CUDA-style loading onto each target, and what is saved on an NPU read on other machines."""

import sys

import pytest

from tests.rigs import cann
from tests.rigs.cases import Program
from tests.rigs.npu_device import with_simulated_npu
from tests.rigs.versions import needs

pytestmark = pytest.mark.slow

BOTH_WAYS = Program(__file__, "programs/both_ways.py")
LOADERS = [BOTH_WAYS.load_with_cuda_map_locations, BOTH_WAYS.load_safetensors, BOTH_WAYS.load_torchscript]


@pytest.mark.parametrize("case", LOADERS, ids=str)
def test_cuda_style_loading_onto_the_cpu(run_on, case):
    assert "autopatch:" not in run_on({}, BOTH_WAYS.on_the_cpu_until_disabled, case, features="cpu").stderr


def test_a_device_object_of_the_npu_becomes_the_cpu(run_on):
    assert "autopatch:" not in run_on({}, BOTH_WAYS.load_an_npu_device_onto_the_cpu, features="cpu").stderr


def test_safe_open_is_patched_before_torch_is_imported(run_on):
    case = Program(__file__, "programs/before_torch.py").take_safe_open
    assert "autopatch:" not in run_on({}, case, features="cpu", warm=False).stderr


@pytest.fixture(
    params=[
        pytest.param((with_simulated_npu, "torch"), id="simulated"),
        pytest.param((lambda: cann.with_cann(2), "torch"), id="wheel"),
        pytest.param((lambda: cann.with_cann(2), "torch_npu"), id="wheel-first"),
    ]
)
def on_npu(request, run_on, bucket):
    if sys.platform != "linux":
        pytest.skip("torch_npu is built for Linux only")
    machine, first = request.param
    options = {"features": "npu,petrel", "env": {"AUTOPATCH_STRICT": 1}, "preload": [first]}
    return lambda case, *args: run_on(machine(), case, *args, **options)


@pytest.mark.parametrize("case", LOADERS, ids=str)
def test_cuda_style_loading_onto_the_npu(on_npu, case):
    on_npu(case, "npu:1")


def test_torchscript_on_two_devices_is_refused(on_npu):
    on_npu(BOTH_WAYS.refuse_torchscript_on_two_devices)


def test_checkpoints_go_to_the_npu_and_back(on_npu, run_on, bucket):
    on_npu(BOTH_WAYS.save_on_the_npu, f"{bucket.url}/cuda_run")
    run_on({}, BOTH_WAYS.load_elsewhere, features=None)


@needs("torch>=2.3")
def test_what_async_save_writes_on_the_npu_loads_elsewhere(run_on):
    code = "import torch; w = torch.arange(2.0**21).cuda(); torch.save([w, w, torch.nn.Parameter(w)], 'a.pt')"
    run_on(cann.with_cann(2), code, features="npu,async-save", env={"AUTOPATCH_STRICT": 1}, warm=True)
    code = """
        import torch
        loaded = torch.load("a.pt", "cpu", weights_only=True)
        assert all(each.equal(torch.arange(2.0**21)) and each.data_ptr() == loaded[0].data_ptr() for each in loaded)
    """
    run_on({}, code, features=None, warm=True)
