"""Error, size and memory of a bfloat16 language model's conversion. Usage: python -m benchmarks.openvino_llm"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.peaks import watch

SCRIPT = Path(__file__).parents[1] / "tests/workloads/openvino_llm.py"
QUIET = {"OPENVINO_TELEMETRY_OPTOUT": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "AUTOPATCH": ""}
TURNS = {
    "Stock": ("convert", ""),
    "Stock, after `model.float()`": ("float", ""),
    "`openvino`": ("convert", "openvino,-compare-with-pytorch"),
}


def measure(model, step, features):
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | QUIET
        peaks = watch(
            [sys.executable, SCRIPT, step, model, folder],
            env=environment | {"AUTOPATCH": features},
            stdout=subprocess.DEVNULL,
        )
        size = os.path.getsize(f"{folder}/{step}.bin") / 2**20
        for suffix in ("xml", "bin"):
            os.rename(f"{folder}/{step}.{suffix}", f"{folder}/convert.{suffix}")
        compared = subprocess.run(
            [sys.executable, SCRIPT, "compare", model, folder],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
    return float(compared.stdout.split()[-1]), size, peaks


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition(" Usage")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    model = parser.parse_args().model
    print("| Conversion | Largest error in the logits | IR, MiB | Peak anonymous MiB |\n" + "|---" * 4 + "|")
    rows = []
    for label, turn in TURNS.items():
        rows.append(row := measure(model, *turn))
        print(f"| {label} | {row[0]:.2g} | {row[1]:.0f} | {row[2].anonymous:,.0f} |", flush=True)
    (_, _, stock), (_, full_size, _), (error, size, ours) = rows
    met = error <= 1e-3 and size <= 0.55 * full_size and ours.anonymous <= stock.anonymous
    print(f"Targets: within 1e-3, 0.55x the size, no more memory than stock: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
