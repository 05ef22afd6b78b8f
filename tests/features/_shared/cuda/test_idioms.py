"""The idioms of tests/idioms, run as for docs/cuda-idioms.md."""

import pytest

from scripts import cuda_idioms
from scripts.cuda_idioms import CPU, SIMULATED, VENDOR, WHEEL

pytestmark = pytest.mark.slow

# The class torch.device is left alone, and under `cpu` there is one memory where CUDA has two.
LIMITS = {"faults.device_equality", "tensors.device_type"}
CPU_LIMITS = {"tensors.to_device_of_integer", "tensors.move_copies", "tensors.flag_on_the_host"}
REFUSED = {"runtime.graph", "runtime.extension"}
NEED_HCCL = {"libraries.collective", "libraries.data_parallel", "libraries.sharded"}

NAMES = cuda_idioms.all_names()
FAULTS = [name for name in NAMES if name.startswith("faults.")]


def named(column, verdict):
    return {name for name, outcome in column.items() if outcome.verdict == verdict}


@pytest.fixture(scope="module")
def columns():
    return cuda_idioms.measure()


@pytest.fixture(scope="module")
def with_the_features_off():
    return cuda_idioms.run_idioms(NAMES, "cpu", {})


@pytest.mark.parametrize("name", NAMES)
def test_an_idiom_is_right_but_for_the_known_limits(columns, name):
    for label, limits in ((WHEEL, LIMITS), (SIMULATED, LIMITS), (CPU, LIMITS | CPU_LIMITS)):
        verdict, _, why = columns[label][name]
        assert (verdict == "wrong") == (name in limits), f"{label}: {why}"
        assert (verdict == "refused") == (name in REFUSED), f"{label}: {why}"
    assert (columns[WHEEL][name].verdict == "untested") == (name in NEED_HCCL)
    assert columns[SIMULATED][name].verdict != "untested" or name.startswith("libraries.")


def test_the_known_limits_name_idioms():
    assert set(NAMES) >= LIMITS | CPU_LIMITS | REFUSED | NEED_HCCL


def test_we_are_right_wherever_the_vendor_is(columns):
    vendor_right = named(columns[VENDOR], "right")
    assert len(vendor_right) >= 60
    assert vendor_right <= named(columns[WHEEL], "right")


def test_the_vendors_faults_are_not_ours(columns):
    assert len(FAULTS) == 9 and set(FAULTS) <= named(columns[VENDOR], "wrong")
    assert all(set(FAULTS[:8]) <= named(columns[label], "right") for label in (WHEEL, SIMULATED, CPU))


def test_the_page_is_current(columns):
    page = cuda_idioms.PAGE.read_text(encoding="utf-8")
    assert page == cuda_idioms.render(columns), "run python -m scripts.cuda_idioms"


@pytest.mark.parametrize("name", NAMES)
def test_an_idiom_fails_with_the_features_off(with_the_features_off, name):
    assert with_the_features_off[name].verdict == "wrong"
