"""A machine with stock torch and nothing of Ascend."""

import pytest

from tests.rigs.cases import Program

STOCK_TORCH = Program(__file__, "programs/stock_torch.py")
NO_NPU = "npu: found no NPU (torch_npu is not installed); Ascend checkpoints load onto the CPU"


@pytest.mark.parametrize("case", STOCK_TORCH.checks, ids=str)
def test_loading(run_on, case):
    done = run_on({}, case)
    assert (done.stdout, done.stderr) == ("", f"autopatch: warning: {NO_NPU}\n")


def test_forcing_weights_only_off_warns_at_the_call(run_on):
    run_on({}, STOCK_TORCH.force_no_weights_only)


@pytest.mark.slow
def test_nothing_loads_while_off_and_disabling_undoes_everything(run_on):
    assert run_on({}, STOCK_TORCH.enable_and_disable, features=None).stderr == f"autopatch: warning: {NO_NPU}\n"


@pytest.mark.slow
def test_no_npu_is_fatal_when_strict(run_on):
    done = run_on({}, "print('started'); import torch; print('went on')", env={"AUTOPATCH_STRICT": 1}, check=False)
    assert (done.returncode, done.stdout) == (1, "started\n")
    assert done.stderr == f"autopatch: error: {NO_NPU} (fatal because AUTOPATCH_STRICT is set)\n"


def test_a_program_without_torch_pays_for_nothing(run_on):
    done = run_on({}, "import sys; print(*sys.modules)")
    modules = done.stdout.split()
    ours = {name for name in modules if name.startswith("autopatch.features.")}
    assert ours == {"autopatch.features._shared", "autopatch.features.npu"}
    assert not {"torch", "wrapt"} & set(modules)
    assert done.stderr == ""
