"""What an export feature cannot do on an old library, it says once, at the call that needs it."""

import re

import pytest

from tests.rigs.cases import Program
from tests.rigs.runner import messages
from tests.rigs.versions import needs

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]
PROGRAM = Program(__file__, "programs/lost_abilities.py")
STRICT = {"AUTOPATCH_STRICT": 1}


def test_a_program_that_exports_nothing_hears_nothing(run):
    assert messages(run(PROGRAM.train, features="onnx,openvino", env=STRICT)) == []


@needs("torch<2.9")
@pytest.mark.parametrize(
    ("steps", "loss"),
    [
        ("export", "onnx-fix does not correct operators"),
        ("under_fake_mode load", "fake-weights does not follow checkpoints"),
        ("under_fake_mode load_safetensors", "fake-weights does not follow checkpoints"),
    ],
)
def test_a_loss_is_said_once(run, steps, loss):
    (line,) = messages(run(PROGRAM.with_files, *steps.split(), features="onnx-fix,fake-weights"))
    assert line.startswith(f"autopatch: warning: {loss}") and re.search(r"\(needs torch>=2.\d+, found ", line)


@needs("torch<2.10")
@pytest.mark.parametrize("step", ["build", "load", "load_safetensors"])
def test_lowmem_ends_a_strict_program_at_its_first_weights(run, step):
    result = run(PROGRAM.with_files, step, features="lowmem", env=STRICT, check=False)
    assert result.returncode == 1 and (run.cwd / "w.safetensors").exists()
    assert "lowmem saves no memory: weights stay in RAM (needs torch>=2.10" in messages(result)[0]


@needs("torch<2.7")
def test_an_export_that_is_not_checked(run):
    (line,) = messages(run(PROGRAM.export_with_dynamo, features="onnx-check"))
    assert "onnx-check does not check exports made with dynamo=True or dynamo_export (needs torch>=2.7" in line


@needs("torch>=2.10")
def test_an_old_onnxscript(run):
    code = """
        import autopatch, torch, onnx.parser, onnxscript
        onnxscript.__version__ = "0.4.0"
        autopatch.enable("onnx-fix")
        header = '<ir_version: 10, opset_import: ["": 18]>'
        onnxscript.optimizer.optimize(onnx.parser.parse_model(header + "g (float[1] x) => (float[1] y) {y = Abs(x)}"))
    """
    (line,) = messages(run(code))
    assert "onnx-fix does not correct the ONNX optimizer" in line and "(needs onnxscript>=0.5, found 0.4.0)" in line


@needs("torch>=2.10")
def test_an_old_openvino(run):
    code = """
        import autopatch, sys, torch, openvino
        openvino.__version__ = "2024.6.0"
        autopatch.enable("openvino")
        for dtype in (torch.float32, torch.bfloat16):
            print("autopatch's test:", dtype, file=sys.stderr)
            openvino.convert_model(torch.nn.Linear(2, 2, dtype=dtype), example_input=torch.ones(1, 2, dtype=dtype))
    """
    _, narrow, line = messages(run(code))
    assert "bfloat16" in narrow and "openvino neither corrects nor checks" in line and "(needs openvino>=2025.1" in line
