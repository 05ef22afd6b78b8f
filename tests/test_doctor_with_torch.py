"""The doctor's tests in tests/cli also run where there is no torch."""

import re
from importlib.metadata import version

import pytest

from autopatch.features.marks import LIBRARY_MARKS
from tests.cli.test_doctor_summary import screen_lines, starting
from tests.rigs import cann

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]

DOCTOR = ["-m", "autopatch", "doctor", "--verbose"]
NO_DRIVER = "libascend_hal.so: cannot open shared object file: No such file or directory"


def break_torch_npu(toys, number, error):
    toys.write("torch_npu/__init__.py", f"raise ImportError({error!r})")
    toys.distribution("torch_npu", number)
    toys.write(f"torch_npu-{number}.dist-info/entry_points.txt", "[torch.backends]\ntorch_npu = torch_npu:_autoload\n")


def test_it_shows_the_version_of_torch_and_that_there_is_no_npu(run):
    rows = [" ".join(line.split()) for line in run(DOCTOR, features="npu").stdout.splitlines()]
    assert any(row.startswith("ok torch 2.") for row in rows)
    assert any(row.startswith("note at import npu: found no NPU") for row in rows)


def test_a_torch_npu_that_cannot_be_imported_is_a_problem(run, toys):
    break_torch_npu(toys, version("torch"), "libhccl.so is missing")
    result = run(DOCTOR, features="npu", check=False)
    problem = result.stdout.splitlines()[-1]
    assert result.returncode == 1
    assert problem.startswith("Problem: torch_npu: ") and "libhccl.so is missing" in problem


def test_every_feature_and_library_fits_a_screen_in_a_repository_with_namesakes(run, bucket):
    for name in ("datasets", "onnx"):
        (run.cwd / f"{name}.py").write_text("open('ran', 'w').close()")
    features = "petrel,npu,cpu,async-save,onnx,lowmem,openvino"
    summary = run(["-m", "autopatch", "doctor"], bucket.url, features=features).stdout
    assert summary.endswith("No problem found.\n") and screen_lines(summary) <= 30
    assert not (run.cwd / "ran").exists()


@pytest.fixture
def torch_alone(toys):
    """The other libraries take seconds to import. tests/packaging/test_container.py builds with all of them."""
    hidden = sorted(LIBRARY_MARKS.keys() - {"torch", "torch_npu", "functorch", "numpy"})
    toys.write("hiding/sitecustomize.py", f"import sys; sys.modules.update(dict.fromkeys({hidden}))")
    return lambda env: env | {"PYTHONPATH": f"{toys.folder / 'hiding'}:{env['PYTHONPATH']}", "AUTOPATCH_STRICT": "1"}


@pytest.mark.parametrize(("features", "has_cann"), [("npu,petrel", False), ("petrel", False), ("npu,petrel", True)])
def test_a_build_needs_no_driver(run, torch_alone, features, has_cann):
    env = torch_alone(cann.with_cann(0) if has_cann else cann.without_cann())
    report = run([*DOCTOR, "--build"], features=features, env=env).stdout
    assert ("torch_npu is not checked without Ascend's driver and CANN (libhccl.so" in report) != has_cann
    assert bool(re.search(r"ok +npu\.\S+ +applied: wraps torch.cuda:", report)) == ("npu" in features)


def test_with_npu_off_a_missing_driver_is_one_problem(run, toys, torch_alone):
    break_torch_npu(toys, version("torch"), NO_DRIVER)
    result = run(DOCTOR, features="petrel", env=torch_alone(run.env), check=False)
    (problem,) = starting("Problem", result.stdout)
    assert "libascend_hal.so" in problem and "`import torch` fails" in problem and "--build" in problem


@pytest.mark.parametrize(
    ("number", "error", "said"),
    [("1.11.0", NO_DRIVER, "is not for torch"), (version("torch"), "libtorch_npu.so: undefined symbol", "undefined")],
    ids=["for another torch", "another error"],
)
def test_a_build_fails_for_a_torch_npu_that_a_driver_would_not_mend(run, toys, torch_alone, number, error, said):
    break_torch_npu(toys, number, error)
    result = run([*DOCTOR, "--build"], features="npu", env=torch_alone(run.env), check=False)
    (problem,) = starting("Problem", result.stdout)
    assert result.returncode == 1 and said in problem
