"""What `cpu` costs a small transformer's training step. Usage: python -m benchmarks.cuda_step

The same model takes turns: with "cuda" while `cpu` is on, and with "cpu" while it is off and torch has its own objects
back. They share one process, because two identical processes can differ by more than the target. A second turn with
`cpu` off shows the noise. Exits with 1 if the target is missed.
"""

import platform
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import nn

import autopatch

TARGET = 1.03
ROUNDS = 24
# Width, layers, length, and steps in a turn. The second is nearly all overhead.
SIZES = {"width 128, 4 layers": (128, 4, 64, 3), "width 32, 2 layers": (32, 2, 16, 10)}
TURNS = ("unpatched", "patched", "control")


def make_step(width: int, layers: int, length: int) -> Callable[[str], None]:
    tokens, positions, head = nn.Embedding(256, width), nn.Embedding(length, width), nn.Linear(width, 256)
    blocks = [nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, batch_first=True) for _ in range(layers)]
    body = nn.Sequential(*blocks, head)
    optimizer = torch.optim.AdamW(nn.ModuleList([tokens, positions, body]).parameters())
    batch = torch.randint(256, (4, length + 1))

    def step(device: str) -> None:
        x, y = batch[:, :-1].to(device), batch[:, 1:].to(device)
        logits = body(tokens(x) + positions(torch.arange(length, device=device)))
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits.flatten(0, 1), y.flatten()).backward()
        optimizer.step()

    return step


def take_turn(turn: str, step: Callable[[str], None], steps: int) -> float:
    """The median seconds of CPU for a step. Unlike the clock's, they leave out other load on the machine."""
    switch, device = (autopatch.enable, "cuda") if turn == "patched" else (autopatch.disable, "cpu")
    switch("cpu")
    step(device)  # switching empties the interpreter's caches
    seconds = []
    for _ in range(steps):
        started = time.process_time()
        step(device)
        seconds.append(time.process_time() - started)
    return statistics.median(seconds)


def main() -> int:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    print(f"Python {platform.python_version()}, torch {torch.__version__}, one thread on {platform.machine()}")
    print(f"CPU time of a step, against unpatched: the median of {ROUNDS} rounds")
    missed = False
    for name, (*size, steps) in SIZES.items():
        step = make_step(*size)
        orders = (TURNS[number % 3 :] + TURNS[: number % 3] for number in range(ROUNDS))
        rounds = [{turn: take_turn(turn, step, steps) for turn in order} for order in orders]
        patched, control = (statistics.median(each[turn] / each["unpatched"] for each in rounds) for turn in TURNS[1:])
        milliseconds = statistics.median(each["unpatched"] for each in rounds) * 1e3
        verdict = f"target {TARGET}: {'met' if patched <= TARGET else 'MISSED'}"
        print(
            f"  {name:20}{milliseconds:5.1f} ms  patched {patched:.3f}x  control {control:.3f}x  {verdict}", flush=True
        )
        missed |= patched > TARGET
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
