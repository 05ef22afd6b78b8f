"""The doctor's tests in tests/cli also run where there is no torch."""

import pytest

from tests.cli.test_doctor_summary import screen_lines

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]

DOCTOR = ["-m", "autopatch", "doctor", "--verbose"]


def test_it_shows_the_version_of_torch_and_that_there_is_no_npu(run):
    rows = [" ".join(line.split()) for line in run(DOCTOR, features="npu").stdout.splitlines()]
    assert any(row.startswith("ok torch 2.") for row in rows)
    assert any(row.startswith("note at import npu: found no NPU") for row in rows)


def test_a_torch_npu_that_cannot_be_imported_is_a_problem(run, toys):
    toys.write("torch_npu/__init__.py", "raise ImportError('libhccl.so is missing')")
    toys.distribution("torch_npu", "2.13.0")
    toys.write("torch_npu-2.13.0.dist-info/entry_points.txt", "[torch.backends]\ntorch_npu = torch_npu:_autoload\n")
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
