import pytest

from tests.rigs.cases import Program
from tests.rigs.runner import messages

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]
OWN = Program(__file__, "programs/own_inputs.py")


def export(run, file, *args, features="onnx-check", **env):
    return run(OWN.export, *args, features=features, env={"AUTOPATCH_ONNX_INPUTS": file, **env}, check=False)


@pytest.mark.parametrize(
    ("file", "case"), [("tuples.pt", 1), ("dictionaries.pt", 1), ('"one case.pth"\r', 0), ("named.npz", 0)]
)
def test_a_case_that_fails_is_named(run, file, case):
    said = export(run, file).stderr
    assert f"whole model mismatch on case {case} of AUTOPATCH_ONNX_INPUTS" in said and "codes.max() > 50" in said


def test_openvino_gets_them_too(run):
    said = export(run, "tuples.pt", "openvino", features="openvino").stderr
    assert "does not match PyTorch on case 1 of AUTOPATCH_ONNX_INPUTS" in said


def test_a_size_that_is_not_declared(run):
    assert "The export declares no such size." in export(run, "other size.pt").stderr


def test_cases_that_pass_are_counted(run):
    (said,) = messages(export(run, "right.pt"))
    assert "whole model passed" in said and "; 2 of your own)" in said


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("missing.pt", "No such file or directory"),
        ("too few.pt", "case 0 has 1 tensors, and the model takes 2: first, second"),
        ("other names.pt", "case 0 has x, y, and the model takes first, second"),
        ("other rank.pt", "first is [3] in case 0, and [5, 3] in the example"),
        ("fractions.pt", "second is torch.float32 in case 0, and torch.int64 in the example"),
        ("rejected.pt", "was not compared: RuntimeError: The size of tensor a (3)"),
        ("sparse.pt", "first is sparse"),
        ("empty.pt", "it holds no inputs"),
        ("objects.pt", "it is no `torch.save` of tensors"),
    ],
)
def test_a_file_that_does_not_fit_is_explained(run, file, cause):
    warning, verdict = messages(export(run, file))
    assert "AUTOPATCH_ONNX_INPUTS" in warning and cause in warning
    assert "whole model passed" in verdict and "of your own" not in verdict


def test_such_a_file_is_fatal_in_strict_mode(run):
    result = export(run, "missing.pt", AUTOPATCH_STRICT=1)
    assert result.returncode == 1 and not result.stdout and not (run.cwd / "m.onnx").exists()
