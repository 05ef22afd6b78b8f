"""Run the idioms of tests/idioms every way, and write docs/cuda-idioms.md. Usage: python -m scripts.cuda_idioms

With --why it also prints the traceback of each that failed.
"""

import argparse
import ast
import json
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.rigs.cann import with_cpu_kernels
from tests.rigs.npu_device import with_simulated_npu
from tests.rigs.runner import Runner
from tests.rigs.tools import TORCH_VERSION

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "cuda-idioms.md"
SOURCES = ROOT / "tests" / "idioms"
MODULES = ("faults", "tensors", "runtime", "training", "checkpoints", "libraries")
VENDOR, WHEEL, SIMULATED, CPU = "Vendor's switch", "`npu`", "`npu`, simulated", "`cpu`"
VERDICTS = {"right": "right", "wrong": "**wrong**", "refused": "refused", "untested": "untested"}
_STRICT = {"AUTOPATCH_STRICT": 1}
NATIVE_SPELLING = {
    "CUDA_VISIBLE_DEVICES": "ASCEND_RT_VISIBLE_DEVICES",
    "cuda": "npu",
    "CUDAGraph": "NPUGraph",
    "kinds.CUDA": "kinds.PrivateUse1",
    "nccl": "hccl",
}

HEADER = f"""# CUDA idioms

The same small programs under `npu`, under `cpu`, and under Huawei's `TORCH_TRANSFER_TO_NPU=1`, with torch and torch_npu
{TORCH_VERSION}. Each is ordinary CUDA code from `tests/idioms/` that checks its own result against what CUDA is
documented to give. `python -m scripts.cuda_idioms` runs them and writes this page; `--why` prints each failure.

Nothing here ran on an NPU or a GPU. The first two columns use the real torch_npu wheel on stand-in CANN libraries, with
the CPU computing its operators. The third uses a simulated device on stock torch. Neither shows anything about Ascend's
kernels, its HCCL library, the order of streams or speed.

| Verdict | Meaning |
|---|---|
| right | The idiom's checks pass |
| **wrong** | It raises, crashes or gives another result. [npu.md](npu.md) explains the limits of `npu` and `cpu`. |
| refused | autopatch raises an error that names the call and says what to do |
| untested | Written for the NPU, with nothing redirected, it raises the same kind of error on that rig |

An untested idiom is beyond the rig or beyond torch_npu itself, and is held against nobody. The vendor's switch maps
CUDA graphs to torch_npu's own, which the rig cannot run. The known faults were chosen because the switch has them, so
they weigh on its totals; they do not depend on the rig, and are always judged."""


class Outcome(NamedTuple):
    verdict: str
    error: str  # the name of the exception's class
    why: str


Outcomes = dict[str, Outcome]


def sections() -> dict[str, dict[str, str]]:
    """For each heading, the names of its idioms and their titles."""
    found = {}
    for module in MODULES:
        tree = ast.parse((SOURCES / f"{module}.py").read_text(encoding="utf-8"))
        idioms = [each for each in tree.body if isinstance(each, ast.FunctionDef) and not each.name.startswith("_")]
        found[ast.get_docstring(tree)] = {f"{module}.{each.name}": ast.get_docstring(each) for each in idioms}
    return found


def all_names() -> list[str]:
    return [name for idioms in sections().values() for name in idioms]


def run_idioms(names: list[str], target: str, env: dict, features: str | None = None, native: bool = False) -> Outcomes:
    with tempfile.TemporaryDirectory() as folder:
        run = Runner(folder, quick_imports=True)
        for source in SOURCES.glob("*.py"):
            text = source.read_text(encoding="utf-8")
            if native and source.stem in MODULES:
                for old, new in NATIVE_SPELLING.items():
                    text = text.replace(old, new)
            (run.cwd / source.name).write_text(text, encoding="utf-8")
        env = env | {"IDIOMS_TARGET": target, "IDIOMS_CHECKPOINTS": ROOT / "tests" / "data" / "npu_checkpoints"}
        run(run.cwd / "run.py", "report.json", *names, features=features, env=env, timeout=550)
        return {name: Outcome(*row) for name, row in json.loads((run.cwd / "report.json").read_text()).items()}


def _excuse_the_rig(rig: dict, outcomes: Outcomes) -> None:
    """A failure says nothing about a redirection if the idiom fails in the same way where it needs none."""
    suspects = [name for name, each in outcomes.items() if each.verdict == "wrong" and not name.startswith("faults.")]
    for name, control in run_idioms(suspects, "npu", rig, native=True).items():
        if outcomes[name].error == control.error:
            outcomes[name] = outcomes[name]._replace(verdict="untested")


@cache
def column(label: str) -> Outcomes:
    if label == CPU:
        return run_idioms(all_names(), "cpu", _STRICT, "cpu")
    rig = with_simulated_npu() if label == SIMULATED else with_cpu_kernels(2)
    if label == VENDOR:
        outcomes = run_idioms(all_names(), "npu", rig | {"TORCH_TRANSFER_TO_NPU": 1})
    else:
        outcomes = run_idioms(all_names(), "npu", rig | _STRICT, "npu")
    _excuse_the_rig(rig, outcomes)
    return outcomes


def measure() -> dict[str, Outcomes]:
    return {label: column(label) for label in (VENDOR, WHEEL, SIMULATED, CPU)}


def _table(corner: str, columns: dict[str, Outcomes], rows: dict[str, list[object]]) -> str:
    lines = [[corner, *columns], *([title, *cells] for title, cells in rows.items())]
    head, *body = ("| " + " | ".join(map(str, line)) + " |" for line in lines)
    return "\n".join([head, "|---" * (len(columns) + 1) + "|", *body])


def render(columns: dict[str, Outcomes]) -> str:
    counts = [Counter(outcome.verdict for outcome in each.values()) for each in columns.values()]
    totals = {shown: [count[verdict] for count in counts] for verdict, shown in VERDICTS.items()}
    blocks = [HEADER, "## Totals", _table(f"Of {len(all_names())} idioms", columns, totals)]
    for heading, idioms in sections().items():
        rows = {title: [VERDICTS[each[name].verdict] for each in columns.values()] for name, title in idioms.items()}
        differing = {title: row for title, row in rows.items() if set(row) != {"right"}}
        blocks += [f"## {heading}", _table("Idiom", columns, differing)]
        if len(differing) < len(rows):
            blocks.append(f"The other {len(rows) - len(differing)} are right in every column.")
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--why", action="store_true")
    arguments = parser.parse_args()
    columns = measure()
    PAGE.write_text(render(columns), encoding="utf-8")
    for label, outcomes in columns.items():
        for name, (verdict, _, why) in outcomes.items():
            if arguments.why and why:
                print(f"=== {label}: {name}: {verdict}\n{why}")


if __name__ == "__main__":
    main()
