"""Judge the checks' verdicts on tiny models. Needs timm and torchvision. Usage: python -m benchmarks.export_sweep"""

import argparse
import logging
import os
import sys
import warnings
from collections import Counter

from benchmarks.export_sweep.architectures import ARCHITECTURES
from benchmarks.export_sweep.judging import EXPORTERS, outcome
from benchmarks.transfers.measuring import apart


def quiet_outcome(name, exporter):
    """When TorchScript's exporter fails, it prints its graph."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return outcome(name, exporter)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition(" Usage")[0])
    parser.add_argument("--only", nargs="+", choices=ARCHITECTURES, default=ARCHITECTURES, metavar="NAME")
    parser.add_argument("--verbose", action="store_true", help="show what the checks say of every export")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    print(f"| Architecture | {' | '.join(EXPORTERS)} |\n" + "|---" * (1 + len(EXPORTERS)) + "|", flush=True)
    counts = Counter()
    for name in options.only:
        cells = []
        for exporter in EXPORTERS:
            cell, said = apart(quiet_outcome, name, exporter)
            cells.append(cell)
            if options.verbose or cell.isupper():
                print(f"{name}, {exporter}: {cell}\n{said}", file=sys.stderr, flush=True)
        counts.update(cell if cell.isupper() else cell.partition(",")[0] for cell in cells)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("; ".join(f"{cell}: {count}" for cell, count in counts.most_common()))
    return 1 if any(cell.isupper() for cell in counts) else 0


if __name__ == "__main__":
    sys.exit(main())
