"""Memory and time of a load-and-export script in stock, with lowmem and with fake-weights.

Usage: python -m benchmarks.lowmem
"""

import argparse
import filecmp
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.peaks import Peaks, watch

SCRIPT = Path(__file__).parents[1] / "tests/workloads/big_export.py"
WIDTH, LAYERS_PER_GIB = 4096, 16
TURNS = {"stock": ("real", ""), "lowmem": ("real", "lowmem"), "fake-weights": ("fake", "fake-weights")}


def run(step, features, folder, gib):
    environment = os.environ | {
        "AUTOPATCH": features,
        "AUTOPATCH_STRICT": "1",
        "AUTOPATCH_CACHE_DIR": f"{folder}/cache",
    }
    command = [sys.executable, SCRIPT, step, folder, str(WIDTH), str(gib * LAYERS_PER_GIB)]
    os.sync()  # so that no turn pays for writing another's pages
    return watch(command, env=environment, stdout=subprocess.DEVNULL)


def show(label, peaks):
    print(f"| {label} | {peaks.anonymous:,.0f} | {peaks.resident:,.0f} | {peaks.seconds:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--large", type=int, default=10, metavar="GIB", help="needs four times that on disk; 0 skips it"
    )
    options = parser.parse_args()
    print("| Run | Anonymous MiB | Resident MiB | Seconds |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        run("make", "", folder, 1)
        turns = {name: [] for name in TURNS}
        for _ in range(options.rounds):
            for name, turn in TURNS.items():
                turns[name].append(run(*turn, folder, 1))
                for suffix in (".onnx", ".onnx.data"):
                    os.replace(f"{folder}/{turn[0]}{suffix}", f"{folder}/{name}-saved{suffix}")
        pairs = [("lowmem", ".onnx"), ("lowmem", ".onnx.data"), ("fake-weights", ".onnx.data")]
        same = all(
            filecmp.cmp(f"{folder}/stock-saved{end}", f"{folder}/{name}-saved{end}", False) for name, end in pairs
        )
    medians = {name: Peaks(*map(statistics.median, zip(*each, strict=True))) for name, each in turns.items()}
    for name, peaks in medians.items():
        show(f"1 GiB, {name}", peaks)
    stock, ours = medians["stock"], medians["lowmem"]
    targets = {
        "identical output": same,
        f"{stock.anonymous / ours.anonymous:.1f}x less anonymous memory (5)": stock.anonymous >= 5 * ours.anonymous,
        f"{stock.resident / ours.resident:.1f}x less resident memory (3)": stock.resident >= 3 * ours.resident,
        f"{ours.seconds / stock.seconds:.2f}x the time (1.3)": ours.seconds <= 1.3 * stock.seconds,
    }
    if options.large:
        with tempfile.TemporaryDirectory() as folder:
            run("make", "lowmem", folder, options.large)
            large = {name: run(*TURNS[name], folder, options.large) for name in ("fake-weights", "lowmem")}
        for name, peaks in large.items():
            show(f"{options.large} GiB, {name}, one run", peaks)
        growth = large["lowmem"].anonymous / ours.anonymous
        targets[f"{growth:.2f}x the anonymous memory at {options.large} GiB (1.5)"] = growth <= 1.5
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'missed'}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
