"""What onnx-check adds to an export, and what onnx-fix costs at inference. Usage: python -m benchmarks.onnx_models"""

import argparse
import contextlib
import importlib
import io
import logging
import os
import re
import statistics
import sys
import tempfile
import time
import warnings

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}

import torch

import autopatch
from benchmarks.transfers.measuring import apart
from tests.workloads import onnx_models

CHECKED, ADDED, SLOWER = 0.98, 0.5, 1.05  # what the probes may add on top is the target of export_probes.py


def export(name, path, *features):
    """The seconds that a process's first export takes, and what autopatch said."""
    model, inputs, shapes = onnx_models.load(name)
    with autopatch.enabled(*features), contextlib.redirect_stderr(io.StringIO()) as said:
        started = time.perf_counter()
        torch.onnx.export(model, (), path, kwargs=inputs, dynamic_shapes=shapes, verbose=False)
        return time.perf_counter() - started, said.getvalue()


def slowdown(name, stock, fixed, rounds=30):
    """The median ratio of runs that take turns, with ONNX Runtime's optimizations on."""
    import onnxruntime  # not before the exports, whose time includes it

    inputs = onnx_models.load(name)[1]["inputs"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]) for path in (stock, fixed)]
    feeds = {each.name: data.numpy() for each, data in zip(sessions[0].get_inputs(), inputs.values(), strict=True)}

    def seconds(session):
        started = time.process_time()
        session.run(None, feeds)
        return time.process_time() - started

    return statistics.median(seconds(sessions[1]) / seconds(sessions[0]) for _ in range(rounds))


def measure(name, folder, rounds):
    stock, fixed = f"{folder}/stock.onnx", f"{folder}/fixed.onnx"
    apart(export, name, fixed, "onnx-fix")
    variants = [(), ("onnx-check", "-probe-export"), ("onnx-check",)]
    turns = [[apart(export, name, stock, *features) for features in variants] for _ in range(rounds)]
    plain, checking, probing = (statistics.median(seconds for seconds, _ in side) for side in zip(*turns, strict=True))
    said = turns[0][-1][1]
    passed, total = map(int, re.search(r"(\d+) of (\d+) operators passed", said).groups())
    alarms = len(re.findall(r"^  (mismatch|failed)", said, re.MULTILINE))
    added, slower = checking / plain - 1, apart(slowdown, name, stock, fixed)
    times = f"{plain:.1f} s | {added:+.0%} | {probing / plain - 1:+.0%}"
    print(f"| {name} | {passed} of {total} | {alarms} | {times} | {slower:.3f}x |", flush=True)
    print(said if alarms else "", end="", file=sys.stderr)
    return passed / total >= CHECKED and not alarms and added <= ADDED and slower <= SLOWER


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition(" Usage")[0])
    parser.add_argument("--only", nargs="+", choices=onnx_models.NAMES, default=onnx_models.NAMES)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    importlib.import_module("transformers.modeling_utils")  # once, for all the forks
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    columns = "Model | Operators passed | Alarms | Export | Checked, no probes | With probes "
    columns += "| Inference with `onnx-fix`"
    print(f"| {columns} |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(name, folder, options.rounds) for name in options.only]
    print(f"Targets: {CHECKED:.0%} checked, no alarm, {ADDED:+.0%}, {SLOWER}x: {'met' if all(met) else 'missed'}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
