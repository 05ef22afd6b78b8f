"""Usage: python -m benchmarks.onnx_sweep --help"""

import argparse
import json
import os
import random
import sys
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from benchmarks.onnx_sweep import accepted, report, samples, sweep, workers

QUICK = 8


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.onnx_sweep",
        description="Exits with 1 if onnx-fix leaves a mismatch that is not accepted, or breaks an export that was "
        "right. A full run updates docs/onnx-fix.md.",
    )
    parser.add_argument("operators", nargs="*", help="names in op_db, such as nn.functional.gelu; all by default")
    parser.add_argument("--quick", action="store_true", help=f"only {QUICK} operators, drawn with --seed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every sample's verdicts there")
    options = parser.parse_args()
    if unknown := set(options.operators) - samples.OPERATORS.keys():
        parser.error(f"no such operator: {', '.join(sorted(unknown))}")
    names = options.operators or sorted(samples.OPERATORS)
    if options.quick:
        names = random.Random(options.seed).sample(names, min(QUICK, len(names)))

    sweep.prepare()
    progress = tqdm(workers.spread(sweep.sweep, names, options.jobs), total=len(names), disable=None)
    outcomes = [outcome for each in progress for outcome in each]
    if options.json:
        options.json.write_text(json.dumps([asdict(each) for each in outcomes], indent=1))
    print(report.counts(outcomes))
    if not options.operators and not options.quick:
        report.write(outcomes, seconds=sum(os.times()[:4]))
    remaining = [mismatch for outcome in outcomes for mismatch in accepted.others(outcome)]
    for mismatch in remaining:
        print(f"\n{mismatch.operator}, with {mismatch.trigger} values: {mismatch.call}\n{mismatch.detail}")
    broken = [each for each in outcomes if each.is_broken_by_fix]
    for outcome in broken:
        print(f"\nOnly with onnx-fix, {outcome.call} fails:\n{outcome.fixed.error}")
    return 1 if remaining or broken else 0


sys.exit(main())
