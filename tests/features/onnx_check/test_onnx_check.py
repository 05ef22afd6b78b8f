import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.rigs import sarif
from tests.rigs.cases import Program
from tests.rigs.runner import Runner
from tests.rigs.versions import has, marked, needs
from tests.rigs.warm import EXPORTER

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]
ROOT = Path(__file__).parents[3]
EXPORTS = Program(__file__, "programs/exports.py")
SWITCHING = Program(__file__, "programs/switching.py")
WELL_KNOWN = Program(__file__, "programs/well_known.py")
RICH = OPSET_20 = ONNX_FIX = "torch>=2.10"
WHILE_LOOP = "torch>=2.13"
MASKS = "transformers>=5"  # torch.export cannot capture the causal masks of 4.55
CLEAN = r"autopatch: onnx-check: \w+: (\d+) of \1 operators passed; optimizer passed; whole model passed on the example"
CLEAN += r" and on \d+ probes \(.*\)\n"


def said_by(run, *names, features="onnx-check", **options):
    return json.loads(run(EXPORTS.said_by, *names, features=features, **options).stdout)


def faults(text):
    return re.findall(r"^  (\S.*)$", text, re.MULTILINE)


def test_the_known_faults_are_caught_and_can_be_reproduced(run):
    names = "facts_translations", "facts_optimizer", "optimized_later"
    said = said_by(run, *names, env={"AUTOPATCH_ONNX_REPORT": "out/check.SARIF"})
    operators = "scatter_reduce.two scaled_dot_product_attention.default avg_pool2d.default atan2.default"
    operators += " log_sigmoid.default logaddexp.default"
    assert faults(said["facts_translations"]) == [
        *(f"mismatch: aten.{name}" for name in operators.split()),
        "mismatch: the whole model",
    ]
    assert "at [1]: -200 in PyTorch, -inf in ONNX Runtime" in said["facts_translations"]
    assert re.search(r"exports.py:\d+: F.avg_pool2d\(image, 2, divisor_override=1\)", said["facts_translations"])
    in_optimizer = [f"mismatch: the optimizer, at aten.{name}.Tensor" for name in ("add", "add", "mul")]
    # The last of them leaves 0 for a small result, which the comparison with the eager model sees too.
    assert faults(said["facts_optimizer"]) == [*in_optimizer, "mismatch: the whole model"]
    assert re.search(r"keepdim=True\) \+ 1e-8\)\n    it took out Add; with zeros", said["facts_optimizer"])
    assert faults(said["optimized_later"]) == in_optimizer[:1]

    report = json.loads((run.cwd / "out/check.SARIF").read_text())
    sarif.validate(report)
    errors = [each for each in report["runs"][0]["results"] if each["level"] == "error"]
    assert len(errors) == 12
    place = errors[0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == EXPORTS.file.as_uri()
    assert "scatter_reduce" in EXPORTS.file.read_text().splitlines()[place["region"]["startLine"] - 1]
    code = """
        import runpy, sys
        for script in sys.argv[1:]:
            print("status", runpy.run_path(script)["main"]())
    """
    shown = run(code, *(f"out/{each['properties']['reproducer']}" for each in errors)).stdout
    assert re.findall(r"status (\d)", shown) == ["1"] * 12 and "torch.ops.aten.atan2.default" in shown


@needs(ONNX_FIX)
def test_the_known_faults_are_gone_with_onnx_fix(run):
    said = said_by(run, "facts_translations", "facts_optimizer", features="onnx-check,onnx-fix")
    assert re.fullmatch(CLEAN, said["facts_translations"]) and re.fullmatch(CLEAN, said["facts_optimizer"])


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    """What each export wrote on stderr. They share one process, because the first export in each is the dearest."""
    names = (
        "gelu named_dimensions sequence older_opset wrong_branch wrong_in_each_way halves random fails_in_torch fake"
    )
    names += " rich" * has(RICH) + " loop" * has(WHILE_LOOP)
    return said_by(Runner(tmp_path_factory.mktemp("exports")), *names.split())


@pytest.mark.parametrize(
    "name", marked(["rich", "loop", "gelu", "sequence", "older_opset"], rich=RICH, loop=WHILE_LOOP)
)
def test_a_right_export_passes(said, name):
    assert re.fullmatch(CLEAN, said[name])


def test_the_optimizer_is_checked_where_dimensions_have_names(said):
    assert faults(said["named_dimensions"]) == ["mismatch: the optimizer, at aten.add.Tensor"]


def test_a_fault_in_a_branch(said):
    assert faults(said["wrong_branch"]) == ["mismatch: aten.sin.default"]  # in the branch that is not taken
    assert "lambda x: x.sin()" in said["wrong_branch"]
    assert "6 of 8 operators passed, 1 mismatch, 1 skipped" in said["wrong_branch"]


def test_each_way_to_be_wrong_is_named(said):
    for part in (
        "the shape is [3] in PyTorch, [1, 3] in ONNX Runtime",
        "the dtype is torch.float32 in PyTorch, torch.float64 in ONNX Runtime",
        "-9007199254740993 in PyTorch, -9007199254740992 in ONNX Runtime",
        "failed in ONNX Runtime: aten.tan.default",
    ):
        assert part in said["wrong_in_each_way"]


def test_half_precision(said):
    assert faults(said["halves"]) == ["mismatch: aten.sin.default", "mismatch: the whole model"]


def test_random_results_are_skipped(said):
    assert "2 of 3 operators passed, 1 skipped" in said["random"]
    assert "whole model skipped (its result is random)" in said["random"]


def test_an_operator_that_fails_in_torch(said):
    assert faults(said["fails_in_torch"])[0] == "failed in PyTorch: exports.unrunnable.default"
    assert "1 of 2 operators passed" in said["fails_in_torch"]


def test_fake_tensors(said):
    assert faults(said["fake"]) == ["mismatch: aten.sin.default"] and "4 of 5 operators passed" in said["fake"]


def well_known(run, case, *args):
    preload = [*EXPORTER, "transformers.modeling_utils"]
    features = "onnx-check,onnx-fix" if has(ONNX_FIX) else "onnx-check"
    return run(case, *args, features=features, env={"PYTHONPATH": ROOT}, preload=preload).stderr


def alarms(text):
    return [each for each in faults(text) if each.startswith(("mismatch: aten", "mismatch: the opt", "failed"))]


@pytest.mark.parametrize("name", marked(["distilgpt2", "ResNet-50", "ViT", "whisper-tiny"], distilgpt2=MASKS))
def test_a_well_known_model_raises_no_alarm(run, name):
    stderr = well_known(run, WELL_KNOWN.export, name)
    assert len(re.findall(CLEAN, stderr)) == 1 and alarms(stderr) == []


@needs(OPSET_20)
def test_a_planted_gelu_flags_the_gelus(run):
    stderr = well_known(run, WELL_KNOWN.export_with_a_wrong_gelu)
    assert not re.findall(CLEAN, stderr)
    assert alarms(stderr) == [
        f"mismatch: aten.gelu.default in model.encoder.layer.{number}.intermediate.intermediate_act_fn"
        for number in (0, 1)
    ]
    assert "return self.model(**inputs)[0]" in stderr and "transformers/activations.py" in stderr


@pytest.mark.parametrize(("exporter", "kind"), [("dynamo", "steady"), ("dynamo", "noisy"), ("torchscript", "steady")])
def test_checking_changes_nothing(run, exporter, kind):
    assert run(SWITCHING.compare, exporter, kind, preload=EXPORTER).stderr.count("onnx-check: Stateful") == 1


def test_nothing_is_checked_once_disabled(run):
    _, unchecked = run(SWITCHING.after_a_checked_export, preload=EXPORTER).stderr.split("unchecked\n")
    assert "autopatch" not in unchecked


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_strict_mode_raises_and_leaves_no_file(run, exporter):
    assert run(SWITCHING.in_strict_mode, exporter, preload=EXPORTER).stdout == "True False\n"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_the_page_keeps_names_as_text(run):
    code = """
        import torch
        from collections import OrderedDict
        pool = torch.nn.AvgPool2d(2, divisor_override=1)
        model = type("<script>alert(1)</script>", (torch.nn.Sequential,), {})(OrderedDict({"<img src=x>": pool}))
        torch.onnx.export(model.eval(), (torch.ones(1, 1, 2, 2),), dynamo=True, verbose=False)
    """
    run(code, features="onnx-check", env={"AUTOPATCH_ONNX_REPORT": '"r.html"\r'})
    page = Page((run.cwd / "r.html").read_text())
    assert not page.tags & {"script", "img", "link"}
    assert "<script>alert(1)</script>" in page.text and "mismatch: aten.avg_pool2d.default in <img src=x>" in page.text
    assert len(page.links) == 2 and all((run.cwd / link).is_file() for link in page.links)


def test_a_report_of_an_unknown_format_is_refused_at_start_up(run):
    result = run("pass", features="onnx-check", env={"AUTOPATCH_ONNX_REPORT": "r.txt"})
    assert "AUTOPATCH_ONNX_REPORT='r.txt' is not understood; use a file name that ends in .sarif" in result.stderr


def test_without_onnx_runtime_the_export_goes_on_and_says_so(run):
    code = """
        import sys, torch
        sys.modules["onnxruntime"] = None
        torch.onnx.export(torch.nn.ReLU(), (torch.ones(1),), "m.onnx", dynamo=False)
    """
    assert "onnx-check cannot check this export" in run(code, features="onnx-check").stderr
    assert (run.cwd / "m.onnx").exists()
