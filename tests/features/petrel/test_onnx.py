from pathlib import Path

import pytest

from tests.rigs.versions import needs

PROGRAMS = Path(__file__).with_name("programs")


pytestmark = pytest.mark.slow


def test_a_torchscript_export(petrel, run, bucket):
    code = """
        import inspect, io, os, torch
        options = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
        model, local, remote = torch.nn.Linear(4, 4), io.BytesIO(), os.environ["ROOT"] + "/m.onnx"
        for destination in (local, remote):
            torch.onnx.export(model, (torch.ones(1, 4),), destination, **options)
        assert open(remote, "rb").read() == local.getvalue()
    """
    petrel(code, env={"AUTOPATCH_STRICT": 1})
    assert bucket.files() == ["m.onnx"] and not list(run.cwd.iterdir())


@needs("torch>=2.7")
def test_models_and_their_external_data(petrel, run, bucket, proxy):
    assert petrel(PROGRAMS / "onnx_files.py").stdout.splitlines() == [
        "[]",
        "the model's external data '../out/weights.bin' is not inside its folder",
        "No such file or directory",
        "NoSuchFile",
    ]
    written = [
        "out/m.onnx.data",
        "out/m.onnx",
        "out/old.onnx",
        "out/weights.bin",
        "out/again.onnx",
        "other/escaping.onnx",
    ]
    assert [each.key for each in proxy.of_kind("put")] == written
    assert bucket.files() == sorted(written) and not list(run.cwd.iterdir())


@needs("torch>=2.13")
def test_onnx_check_reads_its_inputs_and_the_saved_file_from_a_bucket(petrel, bucket):
    code = """
        import os, torch
        root, model, example = os.environ["ROOT"], torch.nn.Linear(100, 100).eval(), (torch.ones(1, 100),)
        torch.save([torch.randn(1, 100)], root + "/inputs.pt")
        os.environ["AUTOPATCH_ONNX_INPUTS"] = root + "/inputs.pt"
        torch.onnx.export(model, example, root + "/traced.onnx", dynamo=False)
        torch.onnx.export(model, example, root + "/m.onnx", verbose=False).save(root + "/later.onnx")
    """
    said = petrel(code, features="petrel,onnx-check", env={"AUTOPATCH_STRICT": 1}).stderr
    assert said.count("1 of your own); saved file loads\n") == 2 and "ONNXProgram.save: saved file loads\n" in said
    assert bucket.files() == ["inputs.pt", "later.onnx", "m.onnx", "m.onnx.data", "traced.onnx"]
