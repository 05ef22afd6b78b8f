import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.rigs import sarif

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
ROOT = HERE.parents[2]
CLEAN = r"autopatch: onnx-check: \w+: (\d+) of \1 operators passed; optimizer passed; whole model passed\n"


def said_by(run, *names, features="onnx-check", **options):
    return json.loads(run(HERE / "exports.py", *names, features=features, **options).stdout)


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
    assert faults(said["facts_optimizer"]) == in_optimizer
    assert re.search(r"keepdim=True\) \+ 1e-8\)\n    it took out Add; with zeros", said["facts_optimizer"])
    assert faults(said["optimized_later"]) == in_optimizer[:1]

    report = json.loads((run.cwd / "out/check.SARIF").read_text())
    sarif.validate(report)
    errors = [each for each in report["runs"][0]["results"] if each["level"] == "error"]
    assert len(errors) == 11
    place = errors[0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == (HERE / "exports.py").as_uri()
    assert "scatter_reduce" in (HERE / "exports.py").read_text().splitlines()[place["region"]["startLine"] - 1]
    code = """
        import runpy, sys
        for script in sys.argv[1:]:
            print("status", runpy.run_path(script)["main"]())
    """
    shown = run(code, *(f"out/{each['properties']['reproducer']}" for each in errors)).stdout
    assert re.findall(r"status (\d)", shown) == ["1"] * 11 and "torch.ops.aten.atan2.default" in shown


def test_the_known_faults_are_gone_with_onnx_fix(run):
    said = said_by(run, "facts_translations", "facts_optimizer", features="onnx-check,onnx-fix")
    assert re.fullmatch(CLEAN, said["facts_translations"]) and re.fullmatch(CLEAN, said["facts_optimizer"])


def test_exports_of_many_kinds(run):
    clean = "rich", "sequence", "older_opset"
    others = "wrong_branch wrong_in_each_way halves random fails_in_torch fake"
    said = said_by(run, *clean, *others.split(), *(f"torchscript_{name}" for name in ("right", "scripted", "wrong")))
    assert [said[name] for name in clean if not re.fullmatch(CLEAN, said[name])] == []

    assert faults(said["wrong_branch"]) == ["mismatch: aten.sin.default"]  # in the branch that is not taken
    assert "lambda x: x.sin()" in said["wrong_branch"]
    assert "6 of 8 operators passed, 1 mismatch, 1 skipped" in said["wrong_branch"]
    for part in (
        "the shape is [3] in PyTorch, [1, 3] in ONNX Runtime",
        "the dtype is torch.float32 in PyTorch, torch.float64 in ONNX Runtime",
        "-9007199254740993 in PyTorch, -9007199254740992 in ONNX Runtime",
        "failed in ONNX Runtime: aten.tan.default",
    ):
        assert part in said["wrong_in_each_way"]
    assert faults(said["halves"]) == ["mismatch: aten.sin.default", "mismatch: the whole model"]
    assert "2 of 3 operators passed, 1 skipped" in said["random"]
    assert "whole model skipped (its result is random)" in said["random"]
    assert faults(said["fails_in_torch"])[0] == "failed in PyTorch: exports.unrunnable.default"
    assert "1 of 2 operators passed" in said["fails_in_torch"]
    assert faults(said["fake"]) == ["mismatch: aten.sin.default"] and "4 of 5 operators passed" in said["fake"]
    assert said["torchscript_right"].endswith(": whole model passed\n")
    assert said["torchscript_scripted"].endswith(": whole model passed\n")
    assert faults(said["torchscript_wrong"]) == ["mismatch: the whole model"]


def test_well_known_models_raise_no_alarm_and_a_planted_gelu_flags_the_gelus(run):
    code = """
        import sys, torch
        from onnxscript import opset20 as op
        from tests.workloads import onnx_models

        def export(name, **options):
            model, inputs, shapes = onnx_models.load(name, tiny=True)
            for parameter in model.parameters():
                parameter.data += torch.randn_like(parameter) / 8  # activations of a trained model's size
            torch.onnx.export(model, (), kwargs=inputs, dynamic_shapes=shapes, verbose=False, **options)

        for name in list(onnx_models.NAMES)[1:]:
            export(name)
        tanh = lambda x, approximate="none": op.Gelu(x, approximate="tanh")
        export("MiniLM", custom_translation_table={torch.ops.aten.gelu.default: tanh})
    """
    stderr = run(code, features="onnx-check,onnx-fix", env={"PYTHONPATH": ROOT}).stderr
    assert len(re.findall(CLEAN, stderr)) == 4
    assert [each for each in faults(stderr) if each.startswith(("mismatch: aten", "mismatch: the opt", "failed"))] == [
        f"mismatch: aten.gelu.default in model.encoder.layer.{number}.intermediate.intermediate_act_fn"
        for number in (0, 1)
    ]
    assert "return self.model(**inputs)[0]" in stderr and "transformers/activations.py" in stderr


def test_checking_changes_nothing_and_strict_mode_raises(run):
    code = """
        import hashlib, io, os, random, sys, numpy, torch, autopatch

        class Stateful(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.layer, self.norm = torch.nn.Linear(300, 4), torch.nn.BatchNorm1d(4)
                self.register_buffer("calls", torch.zeros(1))

            def forward(self, x):
                runs.append(1)
                self.calls += 1
                x.mul_(2)
                return self.norm(self.layer(x)) + self.calls + (torch.rand(1) if noisy else 0)

        def outcome(dynamo):
            runs.clear(), random.seed(0), numpy.random.seed(0), torch.manual_seed(0)
            model, x = Stateful(), torch.randn(5, 300)
            torch.onnx.export(model, (x,), "m.onnx", dynamo=dynamo, external_data=False, verbose=False)
            state = [each.tolist() for each in (x, *model.state_dict().values())]
            saved = hashlib.sha256(open("m.onnx", "rb").read()).hexdigest()
            return saved, state, len(runs), model.training, random.random(), numpy.random.rand(), torch.rand(1).item()

        runs = []
        for dynamo, noisy in [(True, False), (True, True), (False, False)]:
            results = []
            for features in ([], ["onnx-check"]):
                with autopatch.enabled(*features):
                    results.append(outcome(dynamo))
            assert results[0] == results[1], (dynamo, noisy)

        print("unchecked", file=sys.stderr)
        pool = torch.nn.AvgPool2d(2, divisor_override=1).eval()
        torch.onnx.export(pool, (torch.ones(1, 1, 2, 2),), "wrong.onnx", verbose=False)
        print("strict", file=sys.stderr)
        autopatch.enable("onnx-check")
        os.environ["AUTOPATCH_STRICT"] = "1"
        for dynamo in (True, False):
            try:
                torch.onnx.export(pool, (torch.ones(1, 1, 2, 2),), "refused.onnx", dynamo=dynamo, verbose=False)
            except RuntimeError as error:
                print("4 in PyTorch, 1 in ONNX Runtime" in str(error), os.path.exists("refused.onnx"))
    """
    result = run(code)
    assert result.stdout == "True False\n" * 2
    checked, _, unchecked = result.stderr.partition("unchecked\n")
    assert checked.count("onnx-check: Stateful") == 3 and "autopatch" not in unchecked.partition("strict\n")[0]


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
        torch.onnx.export(model.eval(), (torch.ones(1, 1, 2, 2),), verbose=False)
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
