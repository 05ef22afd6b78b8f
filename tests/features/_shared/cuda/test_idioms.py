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


def named(column, verdict):
    return {name for name, outcome in column.items() if outcome.verdict == verdict}


def test_we_are_right_wherever_the_vendor_is_and_the_page_is_current():
    """One test, so that pytest's workers do not each measure."""
    columns = cuda_idioms.measure()
    for label, limits in ((WHEEL, LIMITS), (SIMULATED, LIMITS), (CPU, LIMITS | CPU_LIMITS)):
        column = columns[label]
        assert named(column, "wrong") == limits, "\n".join(column[name].why for name in named(column, "wrong") - limits)
        assert named(column, "refused") == REFUSED

    vendor_right = named(columns[VENDOR], "right")
    assert len(vendor_right) >= 60
    assert vendor_right <= named(columns[WHEEL], "right")
    assert named(columns[WHEEL], "untested") == NEED_HCCL
    assert all(name.startswith("libraries.") for name in named(columns[SIMULATED], "untested"))

    faults = [name for name in columns[VENDOR] if name.startswith("faults.")]
    assert len(faults) == 9 and set(faults) <= named(columns[VENDOR], "wrong")
    assert all(set(faults[:8]) <= named(columns[label], "right") for label in (WHEEL, SIMULATED, CPU))

    page = cuda_idioms.PAGE.read_text(encoding="utf-8")
    assert page == cuda_idioms.render(columns), "run python -m scripts.cuda_idioms"


def test_every_idiom_fails_with_the_features_off():
    outcomes = cuda_idioms.run_idioms(cuda_idioms.all_names(), "cpu", {})
    assert named(outcomes, "wrong") == set(outcomes)
