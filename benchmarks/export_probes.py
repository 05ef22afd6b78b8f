"""What the probes add to a checked export, in time and in memory. Usage: python -m benchmarks.export_probes"""

import argparse
import os
import re
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.peaks import watch

SCRIPT = Path(__file__).parents[1] / "tests/workloads/dynamic_export.py"
ADDED = 0.5
# The features with probes, and without. OpenVINO's comparison has no part that could stay.
ONNX = "onnx-check", "onnx-check,-probe-export,-probe-torchscript-export"
FEATURES = {"dynamo": ONNX, "torchscript": ONNX, "openvino": ("openvino", "openvino,-compare-with-pytorch")}
ROWS = [(model, exporter) for exporter in FEATURES for model in ("distilgpt2", "ResNet-18")] + [("lowmem", "dynamo")]


def run(model, exporter, features):
    """The seconds of the export, the process's peak of anonymous memory, and the number of probes."""
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/said", "w+") as output:
        environment = os.environ | {
            "AUTOPATCH": features + ",lowmem" * (model == "lowmem"),
            "AUTOPATCH_STRICT": "1",
            "AUTOPATCH_CACHE_DIR": f"{folder}/cache",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "OPENVINO_TELEMETRY_OPTOUT": "1",
        }
        peaks = watch([sys.executable, SCRIPT, model, exporter, folder], env=environment, stdout=output)
        output.seek(0)
        said = output.read()
    probes = re.search(r"and on (\d+) probes", said)
    return float(re.search(r"RESULT (\S+)", said)[1]), peaks.anonymous, int(probes[1]) if probes else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition(" Usage")[0])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(
        "| Model | Exporter | Probes | Without, s | With, s | Added | Without, MiB | With, MiB |\n" + "|---" * 8 + "|"
    )
    missed = []
    for model, exporter in ROWS:
        turns = [[run(model, exporter, each) for each in FEATURES[exporter]] for _ in range(options.rounds)]
        probed, plain = ([*map(statistics.median, zip(*side, strict=True))] for side in zip(*turns, strict=True))
        added = probed[0] / plain[0] - 1
        cells = (
            f"{probed[2]:.0f} | {plain[0]:.1f} | {probed[0]:.1f} | {added:+.0%} | {plain[1]:,.0f} | {probed[1]:,.0f}"
        )
        print(f"| {model} | {exporter} | {cells} |", flush=True)
        if exporter != "openvino" and model != "lowmem" and (added > ADDED or not probed[2]):
            missed.append(f"{model} with {exporter}")
    print(f"Target, {ADDED:+.0%} for an ONNX export: {'missed for ' + ', '.join(missed) if missed else 'met'}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
