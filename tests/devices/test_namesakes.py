"""Some libraries are told that there is no CUDA. A repository's own module of the same name is not one of them."""

import pytest

from tests.rigs.cases import Program

pytestmark = pytest.mark.slow

NAMESAKES = Program(__file__, "programs/namesakes.py")
LIBRARIES = ["kernels", "accelerate", "peft", "transformers", "deepspeed", "mmengine", "functorch", "torch_npu"]


@pytest.mark.parametrize("layout", ["module", "package"])
@pytest.mark.parametrize("name", LIBRARIES)
def test_a_repositorys_own_code_sees_cuda(run, name, layout):
    assert run(NAMESAKES.own, name, layout, features="cpu", env={"AUTOPATCH_STRICT": 1}).stderr == ""


@pytest.mark.parametrize("name", ["kernels", "functorch", "mmengine"])
def test_the_library_itself_gets_the_truth(run, name):
    run(NAMESAKES.real, name, features="cpu", env={"AUTOPATCH_STRICT": 1})


@pytest.mark.parametrize("file", ["torch_npu.py", "torch_npu/__init__.py"])
def test_a_repositorys_own_torch_npu_does_not_hide_that_there_is_no_npu(run, toys, file):
    toys.write(file, "")
    done = run("import torch", features="npu", env={"AUTOPATCH_STRICT": 1}, check=False)
    assert done.returncode == 1 and "found no NPU (torch_npu is not installed)" in done.stderr
