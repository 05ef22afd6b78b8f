"""Export many small cases as one model, and say which of them ONNX Runtime gets right. Knows nothing of autopatch.

    python rig.py CASES.py... [--only NAME...]

It prints JSON: for each case "right", "refused", "wrong: ...", or "error: ..." if the export or the run fails.
"""

import argparse
import json
import logging
import os
import runpy
import warnings
from dataclasses import dataclass

import torch  # first: conda-forge's build needs its own libstdc++, and wheels load the system's

# isort: split
import onnxruntime
from torch.utils._pytree import tree_leaves


@dataclass
class Case:
    function: object
    inputs: tuple
    dynamic: bool
    tolerance: dict
    refused: str | None
    opset: int | None
    runs_on: tuple


def case(*inputs, dynamic=False, rtol=1e-4, atol=1e-6, refused=None, opset=None, runs_on=()):
    """A function of tensors that stock exports wrongly without a word.

    dynamic: export with symbolic sizes. refused: a part of the error that onnx-fix gives instead of a translation.
    runs_on: for a function of one tensor, further tensors on which the export is run.
    A function that is named `control_...` is one that stock gets right, and that must stay right.
    """
    return lambda function: Case(function, inputs, dynamic, {"rtol": rtol, "atol": atol}, refused, opset, runs_on)


class Together(torch.nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def forward(self, inputs):
        return [each.function(*own) for each, own in zip(self.cases, inputs, strict=True)]


def real(tensor):
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def verdicts(cases, opset):
    inputs = [[tensor.clone() for tensor in each.inputs] for each in cases]
    shapes = [
        [dict.fromkeys(range(tensor.ndim * each.dynamic), torch.export.Dim.AUTO) for tensor in each.inputs]
        for each in cases
    ]
    model = Together(cases).eval()
    program = torch.onnx.export(model, (inputs,), dynamic_shapes=(shapes,), opset_version=opset, verbose=False)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    found = [compared(cases, model, session, inputs)]
    for turn in range(max(len(each.runs_on) for each in cases)):
        others = [[tensor.clone() for tensor in each.runs_on[turn : turn + 1] or each.inputs] for each in cases]
        found.append(compared(cases, model, session, others))
    return [next((each for each in own if each != "right"), "right") for own in zip(*found, strict=True)]


def compared(cases, model, session, inputs):
    arrays = [real(tensor).contiguous().numpy() for tensor in tree_leaves(inputs)]
    outputs = iter(
        session.run(None, {each.name: array for each, array in zip(session.get_inputs(), arrays, strict=True)})
    )
    for each, expected in zip(cases, model(inputs), strict=True):
        expected = [real(tensor) for tensor in tree_leaves(expected)]
        actual = [torch.from_numpy(next(outputs)) for _ in expected]
        try:
            for got, right in zip(actual, expected, strict=True):
                tolerance = each.tolerance if right.is_floating_point() else {"rtol": 0, "atol": 0}
                torch.testing.assert_close(got, right, equal_nan=True, **tolerance)
            yield "right"
        except AssertionError:
            yield f"wrong: {actual} for {expected}"


def judge(cases, opset):
    """One export for all. If that fails, halves, down to the case that is to blame."""
    try:
        return verdicts(cases, opset)
    except Exception as error:
        if len(cases) == 1:
            return [f"error: {str(error).rpartition('Exception summary')[2].strip()[:1500]}"]
    return judge(cases[: len(cases) // 2], opset) + judge(cases[len(cases) // 2 :], opset)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="+")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    groups = {}
    for file in options.files:
        torch.manual_seed(0)
        for name, each in runpy.run_path(file).items():
            if type(each).__name__ == "Case" and name in (options.only or [name]):
                alone = name if each.refused and os.environ.get("AUTOPATCH") else None
                groups.setdefault((each.opset, alone), {})[name] = each
    report = {}
    for (opset, _), cases in groups.items():
        for (name, each), verdict in zip(cases.items(), judge(list(cases.values()), opset), strict=True):
            report[name] = (
                "refused" if each.refused and verdict.startswith("error") and each.refused in verdict else verdict
            )
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
