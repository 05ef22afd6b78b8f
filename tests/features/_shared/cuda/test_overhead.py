"""Operators that take no device cost nothing, because they are not wrapped. benchmarks/cuda_step.py times a step."""

import pytest

from tests.rigs.cases import Program
from tests.rigs.npu_device import with_simulated_npu

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("case", Program(__file__, "programs/overhead.py").checks, ids=str)
@pytest.mark.parametrize("feature", ["cpu", "npu"])
def test_overhead(run, feature, case):
    run(case, features=feature, env=with_simulated_npu() if feature == "npu" else {})
