"""How long `autopatch scan` takes, against only parsing the same files. Usage: python -m benchmarks.scan

The repository is 5,000 files drawn from the installed packages. Exits with 1 if the target is missed.
"""

import os
import platform
import random
import resource
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

FILES = 5000
TARGET_SECONDS = 30

# With the garbage collector off, as scan has it
PARSE = """
import ast, contextlib, gc, pathlib, sys

gc.disable()
for file in pathlib.Path(sys.argv[1]).rglob("*.py"):
    with contextlib.suppress(SyntaxError):
        ast.parse(file.read_bytes())
"""


def fill(folder: Path) -> int:
    """Returns the number of bytes."""
    site = Path(sysconfig.get_path("purelib"))
    files = sorted(file for file in site.rglob("*.py") if file.stat().st_size)
    if len(files) < FILES:
        sys.exit("error: too few packages are installed; use the test environment")
    sample = random.Random(0).sample(files, FILES)
    for file in sample:
        copy = folder / file.relative_to(site)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return sum(file.stat().st_size for file in sample)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(*arguments: object) -> tuple[float, float]:
    """On the clock, and of CPU time in all processes."""
    clock, cpu = time.perf_counter(), cpu_seconds()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - clock, cpu_seconds() - cpu


def measure(folder: Path) -> bool:
    size = fill(folder)
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores; {FILES:,} files, {size / 1e6:.0f} MB")
    parse, scan = seconds("-W", "ignore", "-c", PARSE, folder), seconds("-m", "autopatch", "scan", folder)
    print(f"  {'':16}{'clock':>8}{'CPU':>8}")
    print(f"  {'ast.parse':16}{parse[0]:6.1f} s{parse[1]:6.1f} s")
    print(f"  {'autopatch scan':16}{scan[0]:6.1f} s{scan[1]:6.1f} s")
    print(f"  {'ratio':16}{scan[0] / parse[0]:7.2f}x{scan[1] / parse[1]:7.2f}x")
    met = scan[0] <= TARGET_SECONDS
    print(f"target {TARGET_SECONDS} s: {'met' if met else 'MISSED'}")
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch)) else 1)
