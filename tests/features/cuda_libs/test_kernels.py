"""flash_attn, xformers and the three extensions, against float64 formulas."""

import pytest

from tests.rigs.cann import with_cann
from tests.rigs.cases import Program
from tests.rigs.versions import needs
from tests.rigs.warm import COMPILER


def program(name):
    return Program(__file__, f"programs/kernels/{name}.py")


def cases(*names):
    checks = [case for name in names for case in program(name).checks]
    return pytest.mark.parametrize("case", checks, ids=lambda case: f"{case.file.stem}-{case}")


def check(run, case, features="cpu,cuda-libs", **options):
    return run(program("main").call, case.file.stem, case.function, features=features, **options)


@cases("flash_attention", "flash_layers", "extensions", "xformers_ops")
def test_against_the_formula(run, case):
    check(run, case, preload=COMPILER)


@needs("torch>=2.7")
@cases("compiled")
def test_under_torch_compile(run, case):
    check(run, case, preload=COMPILER)


@pytest.mark.slow
@cases("ascend")
def test_calls_to_torch_npu(run, case):
    check(run, case, "cuda-libs", env=with_cann(1), preload=("torch", "torch_npu"))
