"""Show one mismatch between PyTorch and ONNX again: `python reproduce.py`. Exits with 1 if the results differ.

It needs torch and onnxruntime. `model.onnx` is the part of the export in question, and `case.pt` holds its inputs.
"""

import sys
from operator import attrgetter
from pathlib import Path

import torch  # first: conda-forge's build needs its own libstdc++, and wheels load the system's

# isort: split
import onnxruntime
from torch.utils._pytree import tree_flatten


def main() -> int:
    folder = Path(__file__).parent
    case = torch.load(folder / "case.pt", weights_only=True)
    expected = case["expected"]
    if case["call"]:
        name, args, kwargs, used = case["call"]
        print(f"torch.ops.{name}", args, kwargs, sep="\n")
        outputs = attrgetter(name)(torch.ops)(*args, **kwargs)
        outputs = map(torch.as_tensor, tree_flatten(outputs if used is None else [outputs[at] for at in used])[0])
        expected = [torch.view_as_real(each.resolve_conj()) if each.is_complex() else each for each in outputs]

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    try:
        arrays = tree_flatten(session.run(None, {name: tensor.numpy() for name, tensor in case["feeds"].items()}))[0]
    except Exception as failure:
        print("expected:", expected, f"ONNX Runtime fails: {failure}", sep="\n")
        return 1
    actual = [torch.from_numpy(array) for array in arrays]
    # numpy has no bfloat16 or float8, so the model hands those out as float32.
    expected = [
        each.float() if "bfloat16" in str(each.dtype) or "float8" in str(each.dtype) else each for each in expected
    ]
    print("expected:", expected, "ONNX Runtime:", actual, sep="\n")
    try:
        torch.testing.assert_close(actual, expected, rtol=1e-5, atol=0, equal_nan=True)
    except AssertionError as difference:
        print(difference)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
