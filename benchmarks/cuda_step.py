"""What `cpu` costs a small transformer's training step. Usage: python -m benchmarks.cuda_step [--control]

The same code runs with "cuda" under `AUTOPATCH=cpu`, and with "cpu" in an interpreter without autopatch. The two take
turns, step by step, so that other load on the machine falls on both. Exits with 1 if the target is missed.
`--control` runs unpatched against unpatched, to show the noise.
"""

import os
import platform
import statistics
import subprocess
import sys
from contextlib import ExitStack
from importlib.metadata import version

TARGET = 1.03
PAIRS = 9  # two identical processes differ by a few percent, so many short pairs beat a few long ones
STEPS = 40
WARM_UP = 10
PLAIN, PATCHED = ("", "cpu"), ("cpu", "cuda")  # AUTOPATCH, and the device that the code names
SIZES = {"width 128, 4 layers": (128, 4, 64), "width 32, 2 layers": (32, 2, 16)}  # the second is nearly all overhead

WORKER = """
import sys, time
import torch
from torch import nn

device, (width, layers, length) = sys.argv[1], map(int, sys.argv[2:])
torch.manual_seed(0)
tokens, positions, head = nn.Embedding(256, width), nn.Embedding(length, width), nn.Linear(width, 256)
blocks = nn.Sequential(*(nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, batch_first=True) for _ in range(layers)))
optimizer = torch.optim.AdamW(nn.ModuleList([tokens, positions, blocks, head]).to(device).parameters())
batch = torch.randint(256, (4, length + 1))

for _ in sys.stdin:
    started = time.perf_counter(), time.process_time()
    x, y = batch[:, :-1].to(device), batch[:, 1:].to(device)
    logits = head(blocks(tokens(x) + positions(torch.arange(length, device=device))))
    loss = nn.functional.cross_entropy(logits.flatten(0, 1), y.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(time.perf_counter() - started[0], time.process_time() - started[1], loss.item(), flush=True)
"""


def start(features: str, device: str, size: tuple[int, ...]) -> subprocess.Popen[str]:
    environment = os.environ | {"AUTOPATCH": features, "AUTOPATCH_STRICT": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", WORKER, device, *map(str, size)]
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def step(worker: subprocess.Popen[str]) -> list[float]:
    """Seconds on the clock, seconds of CPU, and the loss."""
    print(file=worker.stdin, flush=True)
    return [float(each) for each in worker.stdout.readline().split()] or sys.exit("error: a worker failed")


def measure_pair(size: tuple[int, ...], second: tuple[str, str]) -> tuple[float, float, float]:
    """The unpatched step's seconds of CPU, and the median ratios of neighbouring steps: by the clock, and in CPU."""
    rows = []
    with ExitStack() as stack:
        plain, patched = (stack.enter_context(start(*each, size)) for each in (PLAIN, second))
        for number in range(WARM_UP + STEPS):
            taken = {worker: step(worker) for worker in ((plain, patched) if number % 2 else (patched, plain))}
            (clock, cpu, loss), (our_clock, our_cpu, our_loss) = taken[plain], taken[patched]
            if loss != our_loss:
                sys.exit(f"error: the losses differ at step {number}: {loss} and {our_loss}")
            rows.append((cpu, our_clock / clock, our_cpu / cpu))
    return tuple(map(statistics.median, zip(*rows[WARM_UP:], strict=True)))


def main() -> int:
    label, second = ("Unpatched", PLAIN) if "--control" in sys.argv else ("Patched", PATCHED)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # the workers inherit it, and cores differ in speed
    print(f"Python {platform.python_version()}, torch {version('torch')}, one {platform.machine()} core")
    print(f"{label} against unpatched; the median and range of {PAIRS} pairs of processes, {STEPS} steps each")
    missed = False
    for name, size in SIZES.items():
        seconds, clock, cpu = zip(*(measure_pair(size, second) for _ in range(PAIRS)), strict=True)
        is_met = max(statistics.median(clock), statistics.median(cpu)) <= TARGET
        missed |= not is_met
        shown = [f"{statistics.median(each):.3f}x ({min(each):.3f} to {max(each):.3f})" for each in (clock, cpu)]
        figures = f"{statistics.median(seconds) * 1e3:5.1f} ms  clock {shown[0]}  CPU {shown[1]}"
        print(f"  {name:20}{figures}  target {TARGET}: {'met' if is_met else 'MISSED'}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
