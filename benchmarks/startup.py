"""What autopatch costs a process that has no use for it. Usage: python -m benchmarks.startup

Needs valgrind and the test environment. Exits with 1 if a target is missed.
"""

import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.rigs import installs

# The most that each value of AUTOPATCH may cost, against a bare interpreter.
START_UP_TARGETS = {"": 1.03, "npu": 1.3, "npu,cpu": 1.3}
START_UP_TARGETS |= dict.fromkeys(("cuda-libs", "async-save", "petrel", "npu,petrel"))
CALL_TARGET_US = 1.5

# Short runs that take turns, and the fastest of each: other load on the machine then hardly counts.
CALLS = """
import json, os, sys, timeit
import autopatch

best = {}
for _ in range(60):
    for state, switch in (("off", autopatch.disable), ("on", autopatch.enable)):
        switch("petrel")
        for call in ("os.stat(path)", "open(path, 'rb').close()"):
            seconds = min(timeit.repeat(call, globals={"os": os, "path": sys.argv[1]}, repeat=5, number=200)) / 200
            times = best.setdefault(call, {})
            times[state] = min(times.get(state, 1e9), seconds * 1e6)
print(json.dumps(best))
"""


def run(features: str, *command: object) -> subprocess.CompletedProcess[str]:
    environment = {"PYTHONHASHSEED": "0", "LANG": "C.UTF-8"} | ({"AUTOPATCH": features} if features else {})
    result = subprocess.run([str(each) for each in command], env=environment, capture_output=True, text=True, cwd="/")
    if result.returncode or "autopatch:" in result.stderr:
        sys.exit(result.stderr)
    return result


def instructions(python: Path, features: str) -> int:
    run(features, python, "-c", "pass")  # so that no module is compiled under measurement
    valgrind = [shutil.which("valgrind"), "--tool=callgrind", "--callgrind-out-file=/dev/null"]
    return int(re.search(r"Collected : (\d+)", run(features, *valgrind, python, "-c", "pass").stderr)[1])


def milliseconds(cases: list[tuple[Path, str]]) -> list[float]:
    """For each interpreter and value of AUTOPATCH, the fastest of 50 starts. They take turns."""
    best = [float("inf")] * len(cases)
    for _ in range(50):
        for index, (python, features) in enumerate(cases):
            start = time.perf_counter()
            run(features, python, "-c", "pass")
            best[index] = min(best[index], (time.perf_counter() - start) * 1e3)
    return best


def report(line: str, value: float, target: float | None) -> bool:
    met = target is None or value <= target
    print(line if target is None else f"{line}  target {target}: {'met' if met else 'MISSED'}")
    return met


def measure(folder: Path) -> bool:
    bare, installed = installs.Environment(folder / "bare"), installs.Environment(folder / "with")
    installed.install(installs.build(installs.copy_source(folder / "source"), folder / "dist")[1])
    for name in ("wrapt", "packaging", "platformdirs", "botocore"):
        (installed.site_packages / name).symlink_to(installs.SITE_PACKAGES / name)

    print(f"Python {platform.python_version()} on {platform.machine()}; time and instructions for `python -c pass`")
    bare_ms, *installed_ms = milliseconds([(bare.python, ""), *((installed.python, each) for each in START_UP_TARGETS)])
    baseline = instructions(bare.python, "")
    print(f"  {'not installed':24}{bare_ms:6.1f} ms{baseline / 1e6:7.1f} M")
    met = []
    for (features, target), ms in zip(START_UP_TARGETS.items(), installed_ms, strict=True):
        count = instructions(installed.python, features)
        ratio = count / baseline
        line = f"  {'AUTOPATCH=' + features:24}{ms:6.1f} ms{count / 1e6:7.1f} M {ratio:7.3f}x"
        met.append(report(line, ratio, target))

    loaded = run("petrel", installed.python, "-c", "import sys; print(*sys.modules)").stdout.split()
    heavy = {"botocore", "torch"}.intersection(loaded)
    met.append(report(f"Of botocore and torch, petrel imports {len(heavy)}", len(heavy), 0))

    print("Microseconds for a call on a local file, with petrel off and on")
    for call, times in json.loads(
        run("", installed.python, "-c", CALLS, installed.folder / "pyvenv.cfg").stdout
    ).items():
        extra = times["on"] - times["off"]
        met.append(report(f"  {call:26}{times['off']:5.2f} {times['on']:5.2f} {extra:+6.2f}", extra, CALL_TARGET_US))
    return all(met)


if __name__ == "__main__":
    if not shutil.which("valgrind"):
        sys.exit("error: valgrind is not on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch)) else 1)
