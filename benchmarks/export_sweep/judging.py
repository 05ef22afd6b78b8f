"""Export one architecture under a check, and judge the saved file as a user would. The judge uses nothing of ours."""

import contextlib
import io
import re
import tempfile

import torch  # first: conda-forge's build needs its own libstdc++, and wheels load the system's

# isort: split
import onnxruntime
import openvino

import autopatch
from benchmarks.export_sweep.architectures import TEXT, build

EXPORTERS = {
    "`dynamo=True`": ["onnx-check"],
    "`dynamo=True`, `onnx-fix`": ["onnx-check", "onnx-fix"],
    "`dynamo=False`": ["onnx-check"],
    "OpenVINO": ["openvino"],
}
TOLERANCE = 2e-3  # of the largest output


def export(exporter, kind, model, folder):
    """Returns how to run the saved model."""
    example = kind.make(**kind.example)
    if exporter == "OpenVINO":
        shapes = [
            [-1 if dim in axes else size for dim, size in enumerate(each.shape)]
            for axes, each in zip(kind.axes.values(), example, strict=True)
        ]
        converted = openvino.convert_model(model, example_input=example, input=shapes)
        openvino.save_model(converted, f"{folder}/m.xml", compress_to_fp16=False)
        compiled = openvino.compile_model(f"{folder}/m.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return lambda arrays: compiled(arrays)[0]
    if exporter == "`dynamo=False`":
        options = {"dynamo": False, "dynamic_axes": kind.axes | {"output": {0: "batch"}}}
    else:
        options = {"dynamic_shapes": tuple(kind.axes.values()), "verbose": False}
    torch.onnx.export(model, example, f"{folder}/m.onnx", input_names=[*kind.axes], output_names=["output"], **options)
    onnxruntime.set_default_logger_severity(4)
    session = onnxruntime.InferenceSession(f"{folder}/m.onnx", providers=["CPUExecutionProvider"])
    return lambda arrays: session.run(None, dict(zip(kind.axes, arrays, strict=True)))[0]


def is_right(name, run, sizes):
    """None if PyTorch itself rejects these sizes. Padded tokens are not compared."""
    kind, model = build(name)  # anew, as some models keep state
    inputs = kind.make(**sizes, padded=True)
    try:
        with torch.no_grad():
            expected = model(*inputs)
    except Exception:
        return None
    try:
        actual = torch.from_numpy(run([each.numpy() for each in inputs]))
    except Exception:
        return False
    if actual.shape != expected.shape:
        return False
    kept = inputs[1].bool() if kind is TEXT else ...
    return bool((actual - expected)[kept].abs().max() <= TOLERANCE * expected[kept].abs().max())


def axis_names(exporter, kind):
    """By the names that the check gives them. OpenVINO's are numbered."""
    axes = next(iter(kind.axes.values()))
    return {rf"\w+\[{dim}\]" if exporter == "OpenVINO" else name: name for dim, name in axes.items()}


def outcome(name, exporter):
    """A cell of the table, and what autopatch said."""
    kind, model = build(name)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()) as stderr:
        try:
            with autopatch.enabled(*EXPORTERS[exporter]):
                run = export(exporter, kind, model, folder)
        except Exception as error:
            return "no export", f"{stderr.getvalue()}{type(error).__name__}: {str(error)[-500:]}"
        said = stderr.getvalue()
        verdict = re.search(r"autopatch: (warning: )?(onnx-check|openvino): .*", said)[0]
        named = {
            axis: {int(size) for size in found[1].split(", ")}
            for pattern, axis in axis_names(exporter, kind).items()
            if (found := re.search(pattern + r" = (\d+(, \d+)*)", verdict))
        }
        unused = [
            sizes for sizes in kind.others if not any(size in named.get(axis, ()) for axis, size in sizes.items())
        ]
        judged = [each for sizes in unused if (each := is_right(name, run, sizes)) is not None]
        if not judged:
            return "NOT JUDGED", said
        if not re.search("mismatch|does not match", verdict):
            is_probed = re.search(r"on \d+ probes", verdict)
            return ("passed" if all(judged) else "WRONG, PASSED") if is_probed else "NOT PROBED", said
        if not all(judged):
            return "caught", said
        # Right at all the judge's sizes. The check may still know of one at which it is not.
        blamed = {axis: min(sizes) for axis, sizes in named.items()}
        if is_right(name, run, kind.example | blamed) is False:
            return f"caught, only at {', '.join(f'{axis} {size}' for axis, size in blamed.items())}", said
        return "RIGHT, REFUSED", said
