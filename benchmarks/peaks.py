"""Run a command, and watch its memory from outside."""

import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

INTERVAL = 0.002


class Peaks(NamedTuple):
    anonymous: float  # MiB, sampled
    resident: float  # MiB, the kernel's own high-water mark
    seconds: float


def watch(command, **options):
    peaks, started = {"RssAnon": 0, "VmHWM": 0}, time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors, subprocess.Popen(command, stderr=errors, **options) as process:
        while process.poll() is None:
            for name, size in re.findall(r"(RssAnon|VmHWM):\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peaks[name] = max(peaks[name], int(size) / 1024)
            time.sleep(INTERVAL)
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{command} failed:\n{errors.read()}")
    return Peaks(*peaks.values(), time.perf_counter() - started)
