"""The idioms of tests/idioms, run as for docs/cuda-idioms.md."""

import pytest

from scripts import cuda_idioms
from scripts.cuda_idioms import CPU, SIMULATED, VENDOR, WHEEL, column
from tests.rigs import npu_device
from tests.rigs.versions import marked, needs

pytestmark = pytest.mark.slow
as_on_the_page = needs(npu_device.TORCH)

# The class torch.device is not replaced, and under `cpu` there is one memory where CUDA has two.
LIMITS = {"faults.device_equality", "tensors.device_type"}
CPU_LIMITS = {"tensors.move_copies", "tensors.flag_on_the_host"}
REFUSED = {"runtime.graph", "runtime.extension"}
NEED_KERNELS = {"libraries.data_parallel"}  # inside a collective, where the rig has none
NEWER = {
    **dict.fromkeys(["training.autocast_queries", "training.custom_fwd"], "torch>=2.4"),
    **dict.fromkeys(["training.scaler", "training.scaler_without_device", "training.compiled"], "torch>=2.3"),
    **dict.fromkeys(["training.autocast_default", "training.autocast_legacy"], "torch>=2.3"),  # float16 on the CPU
    **dict.fromkeys(["libraries.collective", "libraries.sharded", "libraries.mesh"], "torch>=2.3"),
}
# What the rig cannot run on older versions.
NEWER_ON_THE_WHEEL = {
    "runtime.visible_devices": "torch>=2.2",  # it has a test of its own, on a machine with device files
    "training.compiled": "torch>=2.10",  # the compiler skips what runs under a dispatch mode
    **dict.fromkeys(["training.fused_optimizer", "training.activation_checkpointing"], "torch>=2.2"),
}

NAMES = cuda_idioms.all_names()
FAULTS = [name for name in NAMES if name.startswith("faults.")]


def named(label, verdict):
    return {name for name, outcome in column(label).items() if outcome.verdict == verdict}


@pytest.fixture(scope="module")
def with_the_features_off():
    return cuda_idioms.run_idioms(NAMES, "cpu", {})


def assert_verdict(label, name, limits, may_be_untested=False):
    verdict, _, why = column(label)[name]
    assert (verdict == "wrong") == (name in limits), why
    assert (verdict == "refused") == (name in REFUSED), why
    assert verdict != "untested" or may_be_untested, why


@pytest.mark.parametrize("name", marked(NAMES, **NEWER))
def test_on_the_cpu(name):
    assert_verdict(CPU, name, LIMITS | CPU_LIMITS)


@pytest.mark.parametrize("name", marked(NAMES, **NEWER | NEWER_ON_THE_WHEEL))
def test_on_the_wheel(name):
    assert_verdict(WHEEL, name, LIMITS, name in NEED_KERNELS)


@pytest.mark.parametrize("name", NAMES)
def test_on_the_simulated_npu(name):
    assert_verdict(SIMULATED, name, LIMITS, name.startswith("libraries."))


def test_the_known_limits_name_idioms():
    assert set(NAMES) >= LIMITS | CPU_LIMITS | REFUSED | NEED_KERNELS


@as_on_the_page
def test_we_are_right_wherever_the_vendor_is():
    assert len(named(VENDOR, "right")) >= 60
    assert named(VENDOR, "right") <= named(WHEEL, "right")


@as_on_the_page
def test_the_vendors_faults_are_not_ours():
    assert len(FAULTS) == 9 and set(FAULTS) <= named(VENDOR, "wrong")
    assert all(set(FAULTS[:8]) <= named(label, "right") for label in (WHEEL, SIMULATED, CPU))


@as_on_the_page
def test_the_page_is_current():
    page = cuda_idioms.PAGE.read_text(encoding="utf-8")
    assert page == cuda_idioms.render(cuda_idioms.measure()), "run python -m scripts.cuda_idioms"


@as_on_the_page
@pytest.mark.parametrize("name", NAMES)
def test_an_idiom_fails_with_the_features_off(with_the_features_off, name):
    assert with_the_features_off[name].verdict == "wrong"
