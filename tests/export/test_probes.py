"""An export that is right only for its example is refused, by each exporter, and a right one is saved."""

import json
import re
from functools import cache

import pytest

from tests.rigs import sarif
from tests.rigs.cases import Program
from tests.rigs.runner import Runner
from tests.rigs.versions import has, needs
from tests.rigs.warm import EXPORTER

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]
PROBED = Program(__file__, "programs/probed.py")
STRICT = {"AUTOPATCH_STRICT": 1}
FRESH = "with other values"
TRACED = {
    "branch": "at t = 9",
    "far_branch": "at t = 1000",
    "batch_of_one": "at batch = 1",
    "padding_to_a_multiple": "at t = 1",
    "python_int": "at h = 1",
    "length": "at batch = 1",
    "item": FRESH,
    "through_numpy": FRESH,
    "mask_all": "with masks padded on the right",
    "loop": "at batch = 1",
    "small_outputs": "at batch = 1",
    "step_as_index": "with other counts and flags",
    "black_image": FRESH,
    "equal_lengths": "alone = 1",
    "cached_grid": "at t = 1",
    "dynamic_rope": "at t = 301",
}
POOLING = dict.fromkeys(["adaptive_pooling", "adaptive_max_pooling", "area"], "at h = 1")
WRONG = {
    "torchscript": TRACED | {"divisor_on_zeros": FRESH},
    "openvino": {name: re.sub(r"at (t|h|batch) ", "", when) for name, when in TRACED.items()},
    "dynamo": POOLING
    | {name: TRACED[name] for name in ("branch", "far_branch", "batch_of_one", "padding_to_a_multiple", "python_int")}
    | {"bounded_branch": "at t = 9", "example_of_one": "at batch = 2", "divisor_on_zeros": FRESH}
    | {"square_shortcut": "at h = 1", "hidden_from_traces": "at t = 1"},
}
ALWAYS_RIGHT = "instance_norm_on_zeros ties thresholds long_sum in_training_to_no_effect positive_inputs square_images"
ALSO_RIGHT = {
    "torchscript": "encoder_with_padding own_path_for_exports dropout_in_training python_float offsets fake_quantised",
    "openvino": f"fully_masked_rows pooling_past_the_edge batch_norm_in_training {' '.join(POOLING)}",
    "dynamo": "own_path_for_exports item cond multiples huge_bound",
}
RIGHT = {exporter: f"{ALWAYS_RIGHT} {names} gpt2".split() for exporter, names in ALSO_RIGHT.items()}
BAD_NAMES = ["embedding_as_name", "weight_as_name"]
IN_TRAINING = ["batch_norm_in_training", "dropout_in_training"]
NEEDS = dict.fromkeys(["gpt2", "dynamic_rope"], "transformers>=5") | {"fully_masked_rows": "torch>=2.5"}
# Before, the export of the one fails, and the other gets other names.
NEEDS |= dict.fromkeys(["adaptive_max_pooling", "embedding_as_name"], "torch>=2.13")
DYNAMO = "torch>=2.7"


def outcomes_of(run, exporter, *names, features=None, env=STRICT):
    features = features or ("openvino" if exporter == "openvino" else "onnx-check")
    return json.loads(run(PROBED.outcomes, exporter, *names, features=features, env=env).stdout)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """An exporter's cases share one process, because the first export in each is the dearest."""

    @cache
    def of(exporter):
        others = ["embedding_as_name", "one_tensor_twice", *IN_TRAINING] if exporter == "dynamo" else []
        names = [*WRONG[exporter], *RIGHT[exporter], *others]
        names = [name for name in names if name not in NEEDS or has(NEEDS[name])]
        return outcomes_of(Runner(tmp_path_factory.mktemp(exporter)), exporter, *names)

    return of


def cases(table):
    def marks(exporter, name):
        return [needs(each) for each in (NEEDS.get(name), exporter == "dynamo" and DYNAMO) if each]

    pairs = [(exporter, name) for exporter, names in table.items() for name in names]
    return [pytest.param(*pair, marks=marks(*pair), id="-".join(pair)) for pair in pairs]


@pytest.mark.parametrize(("exporter", "name"), cases(WRONG))
def test_a_wrong_export_is_refused_with_its_smallest_size_its_line_and_a_remedy(outcomes, exporter, name):
    said, is_saved = outcomes(exporter)[name]
    assert not is_saved and "whole model passed" not in said
    assert f"{WRONG[exporter][name]} (" in said and "Remedy: " in said
    assert re.search(r"probed\.py:\d+: .*", said)[0].endswith("# here")


@pytest.mark.parametrize(("exporter", "name"), cases(RIGHT))
def test_a_right_export_is_saved(outcomes, exporter, name):
    said, is_saved = outcomes(exporter)[name]
    assert is_saved and re.search(r" and on \d+ probes \(.*fresh values", said) and "warning" not in said


@pytest.mark.parametrize(
    ("exporter", "name", "words"),
    [
        ("torchscript", "instance_norm_on_zeros", "(h = 3, 4, 16, 17, 32, 37; w = 3, 4, 16, 17, 32, 37; fresh values)"),
        ("openvino", "pooling_past_the_edge", "; the runtime raises an error at input[2] = 1; input[3] = 1"),
        ("torchscript", "square_images", "h and w = 4, 5, 8, 37"),
        ("torchscript", "encoder_with_padding", "masks padded on the right and left); saved file loads"),
        pytest.param("dynamo", "multiples", "(k = 2, 4, 5, 8, 30; ", marks=needs(DYNAMO)),
        pytest.param("dynamo", "huge_bound", "; over the budget and not tried: t = 1000000", marks=needs(DYNAMO)),
    ],
)
def test_the_verdict_names_what_was_tried(outcomes, exporter, name, words):
    assert words in outcomes(exporter)[name][0]


@needs(DYNAMO)
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("bounded_branch", "The exporter assumed t <= 8."),
        ("example_of_one", "The exporter assumed batch == 1."),
        pytest.param("one_tensor_twice", "Remedy: Pass a clone.", marks=needs("torch>=2.13")),
        ("adaptive_pooling", "Remedy: Try onnx-fix"),
        pytest.param("embedding_as_name", "two of its values are named 'embedding'", marks=needs("torch>=2.13")),
        *((name, "Remedy: Call model.eval() before the export.") for name in IN_TRAINING),
    ],
)
def test_the_cause_is_named(outcomes, name, words):
    said, is_saved = outcomes("dynamo")[name]
    assert words in said and not is_saved


@needs("torch>=2.10")
def test_onnx_fix_mends_pooling_and_names(run):
    found = outcomes_of(run, "dynamo", *POOLING, *BAD_NAMES, "batch_norm_in_training", features="onnx-check,onnx-fix")
    assert "whole model mismatch in training mode" in found.pop("batch_norm_in_training")[0]
    assert all(is_saved and said.endswith("; saved file loads\n") for said, is_saved in found.values()), found
    code = """
        import onnxruntime
        for name in ("embedding", "weight"):
            session = onnxruntime.InferenceSession(f"{name}_as_name.onnx")
            print(*(each.name for each in session.get_inputs() + session.get_outputs()))
    """
    assert run(code).stdout == "x embedding\nweight bias\n"


@needs("torch>=2.5")
def test_openvino_without_its_fix_is_caught(run):
    found = outcomes_of(run, "openvino", "fully_masked_rows", features="openvino,-zero-fully-masked-rows")
    said, is_saved = found["fully_masked_rows"]
    assert not is_saved and "with masks padded on the left" in said and "nan in OpenVINO" in said


def test_probes_can_be_left_out(run):
    found = outcomes_of(run, "torchscript", "length", features="onnx-check,-probe-torchscript-export")
    assert found["length"] == ["autopatch: onnx-check: Model: whole model passed; saved file loads\n", True]


def test_a_failure_reaches_the_reports_with_a_script(run):
    outcomes_of(run, "torchscript", "length", "loop", env={"AUTOPATCH_ONNX_REPORT": "r.sarif"})
    report = json.loads((run.cwd / "r.sarif").read_text())
    sarif.validate(report)
    errors = [each for each in report["runs"][0]["results"] if each["level"] == "error"]
    assert [each["ruleId"] for each in errors] == ["probes"] * 2
    for error in errors:
        line = error["locations"][0]["physicalLocation"]["region"]["startLine"]
        assert PROBED.file.read_text().splitlines()[line - 1].endswith("# here")
        assert "at batch = 1" in error["message"]["text"] and "Remedy: " in error["message"]["text"]
        shown = run(run.cwd / error["properties"]["reproducer"], check=False)
        assert shown.returncode == 1 and "expected:" in shown.stdout and "Traceback" not in shown.stderr
    outcomes_of(run, "torchscript", "length", env={"AUTOPATCH_ONNX_REPORT": "r.html"})
    page = (run.cwd / "r.html").read_text()
    assert "at batch = 1" in page and "x.sum(0) / len(x)" in page and "reproduce.py</a>" in page


@needs("torch>=2.13")
def test_an_export_under_autocast_is_saved(run):
    code = """
        import torch
        with torch.autocast("cpu", torch.float16):
            torch.onnx.export(torch.nn.Linear(4, 2).eval(), (torch.randn(3, 4),), "m.onnx", verbose=False)
    """
    assert "whole model passed on the example and on" in run(code, features="onnx-check", env=STRICT).stderr


@needs("torch>=2.13")
@pytest.mark.parametrize(("damage", "words"), [("b''", "mismatch: the saved file"), ("bytes(40000)", "in the file")])
def test_the_file_itself_is_checked(run, damage, words):
    code = f"""
        import onnx_ir, pathlib, torch
        from onnxscript import ir

        def save(*args, stock=onnx_ir.save, **kwargs):
            stock(*args, **kwargs)
            pathlib.Path("m.onnx.data").write_bytes({damage})

        ir.save = save
        torch.onnx.export(torch.nn.Linear(100, 100, bias=False).eval(), (torch.ones(1, 100),), "m.onnx", verbose=False)
    """
    result = run(code, features="onnx-check", env=STRICT, check=False, warm=True, preload=EXPORTER)
    assert result.returncode == 1 and words in result.stderr and "Do not use the saved file" in result.stderr


@needs("torch>=2.10")
def test_onnx_fix_refuses_one_name_for_an_input_and_an_output(run):
    code = """
        import torch
        torch.onnx.export(torch.nn.ReLU(), (torch.ones(1),), "m.onnx", input_names=["x"], output_names=["x"])
    """
    result = run(code, features="onnx-fix", check=False, warm=True, preload=EXPORTER)
    assert "'x' is in both input_names and output_names" in result.stderr and not list(run.cwd.iterdir())
