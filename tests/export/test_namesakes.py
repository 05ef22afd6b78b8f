"""A repository's own module that shares a library's name is not taken for the library."""

import pytest

from tests.rigs.cases import Program

pytestmark = pytest.mark.slow
NAMESAKES = Program(__file__, "programs/namesakes.py")


def write(run, file, source):
    (run.cwd / file).parent.mkdir(exist_ok=True)
    (run.cwd / file).write_text(source)


@pytest.mark.parametrize("file", ["onnx.py", "openvino.py", "safetensors.py", "transformers/__init__.py"])
def test_it_is_left_alone_quietly(run, file):
    write(run, file, "IS_OWN = True\n")
    name = file.removesuffix(".py").partition("/")[0]
    result = run(NAMESAKES.import_own, name, features="onnx,lowmem,openvino", env={"AUTOPATCH_STRICT": 1}, warm=False)
    assert result.stdout == "True weight bias\n" and "autopatch" not in result.stderr


@pytest.mark.parametrize(
    ("file", "source"),
    [("onnxruntime.py", "raise SystemExit('the script was run')"), ("onnxruntime/__init__.py", "")],
    ids=["script", "package"],
)
def test_onnx_check_says_that_it_cannot_check_with_one(run, file, source):
    write(run, file, source)
    stderr = run(NAMESAKES.export, features="onnx-check", warm=False).stderr
    assert "cannot check this export" in stderr and "only shares the name of the library onnxruntime" in stderr
    assert (run.cwd / "m.onnx").exists()
