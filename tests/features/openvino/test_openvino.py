import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
CONVERSIONS = Path(__file__).with_name("conversions.py")
NEED_THE_FEATURE = ["nested_inputs_and_state", "explicit_types", "without_a_trace", "extensions", "interrupted"]


def convert(run, *names, **options):
    return json.loads(run(CONVERSIONS, *names, **options).stdout.splitlines()[-1])


def test_narrow_models_convert_right_stay_compact_and_are_left_as_they_were(run):
    names = "each_kind_in_each_precision", *NEED_THE_FEATURE, "wrong", "float32_is_left_alone"
    report = convert(run, *names, features="openvino")
    assert {name: each["failure"] for name, each in report.items()} == dict.fromkeys(names)
    matches = r"autopatch: openvino: Kinds matches PyTorch in float32 on the example input, within \S+"
    assert [bool(re.fullmatch(matches, line)) for line in report[names[0]]["said"]] == [True] * 5
    assert report["wrong"]["said"] == [
        "autopatch: warning: openvino: Treacherous does not match PyTorch: 8 of 8 values differ, by up to 1"
    ]
    assert report["float32_is_left_alone"]["said"] == []


def test_stock_fails_them(run):
    assert all(each["failure"] for each in convert(run, *NEED_THE_FEATURE).values())


def test_a_mismatch_raises_in_strict_mode_unless_the_comparison_is_left_out(run):
    strict = {"AUTOPATCH_STRICT": 1}
    failure = convert(run, "wrong", features="openvino", env=strict)["wrong"]["failure"]
    assert "RuntimeError: openvino: Treacherous does not match PyTorch" in failure
    left_out = convert(run, "wrong", features="openvino,-compare-with-pytorch", env=strict)
    assert left_out == {"wrong": {"failure": None, "said": []}}


def test_remote_locations(petrel, run, bucket):
    code = """
        import openvino as ov, torch, autopatch

        model, x = torch.nn.Linear(64, 64).bfloat16(), torch.randn(2, 64)
        ov.save_model(ov.convert_model(model, example_input=x), ROOT + "/m.xml")
        torch.onnx.export(model.float(), (x,), "m.onnx", dynamo=False)
        import onnx
        onnx.save(onnx.load("m.onnx"), ROOT + "/m.onnx", save_as_external_data=True, location="m.data")
        os.remove("m.onnx")

        core, exact = ov.Core(), {"INFERENCE_PRECISION_HINT": "f32"}
        sources = [ROOT + "/m.xml", core.read_model(ROOT + "/m.xml"), core.read_model(ROOT + "/m.xml", ROOT + "/m.bin")]
        sources += [ROOT + "/m.onnx", ov.convert_model(ROOT + "/m.onnx")]
        for source in sources:
            torch.testing.assert_close(torch.from_numpy(ov.compile_model(source, "CPU", exact)(x.numpy())[0]), model(x))
        autopatch.disable("petrel")
        try:
            core.read_model(ROOT + "/m.xml")
        except RuntimeError:
            print("stock cannot")
    """
    assert petrel(code, features="petrel,openvino").stdout == "stock cannot\n"
    assert bucket.files() == ["m.bin", "m.data", "m.onnx", "m.xml"] and not list(run.cwd.iterdir())
    assert len(bucket.get("m.bin")) < 2.1 * 65 * 64
