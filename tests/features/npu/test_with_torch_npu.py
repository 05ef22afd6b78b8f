"""The real torch_npu wheel: with no CANN, and on stand-in CANN libraries."""

import sys
from pathlib import Path

import pytest

from tests.rigs import cann
from tests.rigs.cases import Program
from tests.rigs.runner import messages
from tests.rigs.versions import marked, needs

pytestmark = [
    pytest.mark.slow,
    pytest.mark.quick_imports,
    pytest.mark.skipif(sys.platform != "linux", reason="torch_npu is built for Linux only"),
]

BEFORE_TORCH = Program(__file__, "programs/before_torch.py")
REAL_WHEEL = Program(__file__, "programs/real_wheel.py")
VISIBLE_DEVICES = Path(__file__).with_name("programs") / "visible_devices.py"
AUTOLOADS = "torch>=2.5"
NO_CANN = "found no NPU (torch_npu cannot be imported: ImportError: libhccl.so"
TORCH_NPU_FIRST = "try:\n    import torch_npu\nexcept ImportError as error:\n    assert 'libhccl' in str(error)\n"
either_order = pytest.mark.parametrize("first", ["torch", "torch_npu"])


@needs(AUTOLOADS)
def test_without_cann_torch_does_not_import_while_off(run_on):
    done = run_on(cann.without_cann(), "import torch", features=None, check=False)
    assert done.returncode == 1
    assert "libhccl.so" in done.stderr


@either_order
def test_without_cann_torch_and_its_libraries_work(run_on, first):
    (line,) = run_on(cann.without_cann(), BEFORE_TORCH.without_cann, first, warm=False).stderr.splitlines()
    assert NO_CANN in line


@pytest.mark.parametrize("first", ["import torch", TORCH_NPU_FIRST], ids=["torch", "torch_npu"])
def test_without_cann_is_fatal_when_strict(run_on, first):
    done = run_on(cann.without_cann(), f"{first}\nprint('went on')", env={"AUTOPATCH_STRICT": 1}, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert NO_CANN in line


@needs(AUTOLOADS)
def test_other_backends_still_load(run, run_on):
    metadata = run.folder / "other-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: other\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[torch.backends]\nother = other:load\n")
    (run.folder / "other.py").write_text("def load(): print('other backend')")
    assert run_on(cann.without_cann(), "import torch", env={"PYTHONPATH": run.folder}).stdout == "other backend\n"


def test_autoloading_that_was_turned_off_stays_off(run_on):
    code = "import sys, torch; assert 'torch_npu' not in sys.modules"
    done = run_on(cann.with_cann(2), code, env={"TORCH_DEVICE_BACKEND_AUTOLOAD": 0, "AUTOPATCH_STRICT": 1})
    (line,) = messages(done)
    assert "no NPU until the program imports torch_npu" in line


@pytest.mark.parametrize("case", marked(REAL_WHEEL.checks, disabling="torch>=2.9", the_real_format_class="torch>=2.5"))
@either_order
def test_checkpoints_load_onto_the_npu(run_on, first, case):
    assert messages(run_on(cann.with_cann(2), case, env={"AUTOPATCH_STRICT": 1}, preload=[first])) == []


@pytest.mark.parametrize(
    "case", marked([REAL_WHEEL.force_weights_only, REAL_WHEEL.save_a_private_format], force_weights_only="torch>=2.6")
)
def test_the_rules_of_weights_only_and_private_formats(run_on, case):
    run_on(cann.with_cann(2), case)


def test_with_cann_but_no_device_checkpoints_load_onto_the_cpu(run_on):
    code = """
        from checkpoints import *

        for path in [*ASCEND, CUDA]:
            check(path)
            check(path, weights_only=False)
    """
    (line,) = messages(run_on(cann.with_cann(0), code))
    assert "found no NPU (torch_npu sees no device)" in line


def test_a_torch_npu_that_fails_half_way_is_one_message_also_for_other_features(run_on):
    machine = cann.with_cann(2) | {"ASCEND_OPP_PATH": "nowhere"}
    (line,) = messages(run_on(machine, "import torch; torch.save(1, 'a.pt')", features="npu,petrel"))
    assert "found no NPU (torch_npu cannot be imported" in line and "ASCEND_OPP_PATH" in line


@needs("torch>=2.13")
def test_a_torch_npu_that_refuses_this_torch_is_an_import_error(run_on):
    (line,) = run_on(cann.with_cann(2), BEFORE_TORCH.pass_for_a_cuda_build, warm=False).stderr.splitlines()
    assert "found no NPU (torch_npu cannot be imported: RuntimeError: Two accelerators" in line


@pytest.mark.parametrize("late", [False, True], ids=["in-the-shell", "after-the-import"])
def test_devices_in_another_order_are_all_used(run_on, late):
    env, arguments = ({}, ["CUDA_VISIBLE_DEVICES=1,0"]) if late else ({"CUDA_VISIBLE_DEVICES": "1,0"}, [])
    done = run_on(cann.with_cann(2), VISIBLE_DEVICES, *arguments, env=env | {"AUTOPATCH_STRICT": 1})
    assert done.stdout.splitlines()[-1] == "npu:0 2"
    (line,) = messages(done)
    assert line.endswith("ascending order, so CUDA_VISIBLE_DEVICES=1,0 counts as 0,1")


def test_a_choice_after_the_import_still_counts(run_on):
    done = run_on(cann.with_cann(2), VISIBLE_DEVICES, "CUDA_VISIBLE_DEVICES=1", env={"AUTOPATCH_STRICT": 1})
    assert (done.stdout.splitlines()[-1], messages(done)) == ("npu:0 1", [])


@pytest.mark.parametrize(
    "setting", ["CUDA_VISIBLE_DEVICES=2", "CUDA_VISIBLE_DEVICES=all", "ASCEND_RT_VISIBLE_DEVICES=1,0"]
)
def test_a_choice_that_hides_every_npu_is_fatal_when_strict(run_on, setting):
    done = run_on(cann.with_cann(2), VISIBLE_DEVICES, setting, env={"AUTOPATCH_STRICT": 1}, check=False)
    (line,) = messages(done)
    assert done.returncode == 1 and f"found no NPU (torch_npu sees no device with {setting}" in line


def test_hiding_every_device_on_purpose_is_no_problem(run_on):
    done = run_on(cann.with_cann(2), VISIBLE_DEVICES, "CUDA_VISIBLE_DEVICES=", env={"AUTOPATCH_STRICT": 1})
    assert (done.stdout.splitlines()[-1], messages(done)) == ("cpu 0", [])
