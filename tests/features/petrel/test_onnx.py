from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


pytestmark = pytest.mark.slow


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
