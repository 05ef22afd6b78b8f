"""What packing costs flash_attn's stand-in. Usage: python -m benchmarks.packed_attention

A forward and a backward pass of causal attention: `flash_attn_varlen_func` over sequences that lie end to end, against
`scaled_dot_product_attention` over the same sequences as a batch, padded to the longest. Exits with 1 if a target is
missed.
"""

import platform
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

import autopatch

TIME_TARGET, MEMORY_TARGET = 1.3, 2.0
ROUNDS = 7
HEADS, HEAD_SIZE = 8, 64
_random = random.Random(0)
LENGTHS = {
    "64 of 512": [512] * 64,
    "64 of 511 or 512, in turn": [512, 511] * 32,  # no two neighbours form a batch, and padding costs the peer nothing
    "64 of 1 to 512": [_random.randint(1, 512) for _ in range(64)],
    "1024 of 1 to 32": [_random.randint(1, 32) for _ in range(1024)],
}


def packed(lengths: list[int]) -> Callable[[], object]:
    from flash_attn import flash_attn_varlen_func

    *inputs, grad = (torch.randn(sum(lengths), HEADS, HEAD_SIZE, requires_grad=True) for _ in range(4))
    bounds = torch.tensor([0, *lengths]).cumsum(0).int()
    sequences = bounds, bounds, max(lengths), max(lengths)
    return lambda: torch.autograd.grad(flash_attn_varlen_func(*inputs, *sequences, causal=True), inputs, grad)


def batched(lengths: list[int]) -> Callable[[], object]:
    """The padding follows the tokens, so the causal mask is all that it needs."""
    shape = len(lengths), max(lengths), HEADS, HEAD_SIZE
    *inputs, grad = (torch.randn(shape, requires_grad=True).transpose(1, 2) for _ in range(4))
    attend = torch.nn.functional.scaled_dot_product_attention
    return lambda: torch.autograd.grad(attend(*inputs, is_causal=True), inputs, grad)


def seconds(step: Callable[[], object]) -> float:
    """Of CPU. Unlike the clock's, they leave out other load on the machine."""
    started = time.process_time()
    step()
    return time.process_time() - started


def resident(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def print_peak(way: str, case: str) -> None:
    """The MiB that one step adds to its inputs."""
    prepare = {"packed": packed, "batched": batched}[way]
    prepare([2, 3])()  # loads the code
    step = prepare(LENGTHS[case])
    before = resident("VmRSS")
    step()
    print(resident("VmHWM") - before)


def peak(way: str, case: str) -> float:
    """In a new process, whose heap has no freed memory to reuse."""
    return float(subprocess.check_output([sys.executable, "-m", __spec__.name, way, case]))


def main() -> int:
    print(f"Python {platform.python_version()}, torch {torch.__version__}, one thread on {platform.machine()}")
    print(f"{HEADS} heads of {HEAD_SIZE} in float32. Times are the median of {ROUNDS} rounds, after one to warm up.")
    missed = False
    for case, lengths in LENGTHS.items():
        steps = packed(lengths), batched(lengths)
        rounds = [[seconds(step) for step in steps] for _ in range(ROUNDS + 1)][1:]
        slower, peer_seconds = statistics.median(a / b for a, b in rounds), statistics.median(b for _, b in rounds)
        larger = peak("packed", case) / (peer_peak := peak("batched", case))
        is_met = slower <= TIME_TARGET and larger <= MEMORY_TARGET
        figures = f"time {slower:.2f}x of {peer_seconds:.2f} s, memory {larger:.2f}x of {peer_peak:.0f} MiB"
        print(
            f"  {case:28}{figures}; targets {TIME_TARGET}, {MEMORY_TARGET}: {'met' if is_met else 'MISSED'}", flush=True
        )
        missed |= not is_met
    return int(missed)


if __name__ == "__main__":
    autopatch.enable("cuda-libs")
    torch.set_num_threads(1)
    sys.exit(print_peak(*sys.argv[1:]) if sys.argv[1:] else main())
