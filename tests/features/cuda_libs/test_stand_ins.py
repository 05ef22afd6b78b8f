"""apex against float64 formulas; pynvml; triton, which on some stacks is the real one; and who is shown them."""

import pytest

from tests.rigs.cann import with_cpu_kernels
from tests.rigs.cases import Program

CALL = Program(__file__, "programs/with_torch.py").call


def cases(*names):
    checks = [case for name in names for case in Program(__file__, f"programs/{name}.py").checks]
    return pytest.mark.parametrize("case", checks, ids=lambda case: f"{case.file.stem}-{case}")


@cases("apex_optimizers", "apex_norms", "apex_amp", "apex_parallel", "triton_kernels", "monitor")
def test_stand_in(run, case):
    run(CALL, case.file, case.function, features="cpu,cuda-libs")


@cases("libraries")
def test_libraries_do_not_take_one_for_the_real_thing(run, case):
    run(CALL, case.file, case.function, features="cpu,cuda-libs")


@pytest.mark.slow
@pytest.mark.quick_imports
def test_pynvml_describes_the_npus_and_leaves_them_usable(run):
    case = Program(__file__, "programs/monitor.py").read_every_npu_and_train
    result = run(case, features="npu,cuda-libs", env=with_cpu_kernels(2), warm=False)
    assert result.stdout.splitlines() == ["Ascend910B1 True", "Ascend910B1 True", "npu:0"]
