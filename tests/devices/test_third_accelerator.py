"""A new accelerator is one module and its name. The translation needs no change, because it names no vendor."""

import os
import re
import shutil
from pathlib import Path

import pytest

import autopatch
from tests.rigs.cases import Program

pytestmark = pytest.mark.slow

PACKAGE = Path(autopatch.__file__).parent
PROGRAMS = Path(__file__).with_name("programs")
ON_THE_TOY = Program(__file__, "programs/on_the_toy.py")


@pytest.fixture(scope="module")
def with_toy(tmp_path_factory):
    """The environment of a machine with the toy device, and with a copy of autopatch that supports it."""
    folder = tmp_path_factory.mktemp("toy")
    features = shutil.copytree(PACKAGE, folder / "autopatch") / "features"
    shutil.copy(PROGRAMS / "toy.py", features)
    with open(features / "__init__.py", "a") as file:
        file.write('BUILT_IN["toy"] = ("toy",)\n')

    metadata = folder / "torch_toy-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: torch_toy\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[torch.backends]\ntorch_toy = torch_toy:load\n")
    return {"PYTHONPATH": f"{folder}{os.pathsep}{PROGRAMS}", "AUTOPATCH_STRICT": 1}


@pytest.mark.parametrize("case", ON_THE_TOY.checks, ids=str)
def test_cuda_code_runs_on_the_toy(run, with_toy, case):
    """`cpu` is on too, and gives way to a real device."""
    assert "autopatch:" not in run(case, features="cpu,toy", env=with_toy).stderr


def test_the_toy_needs_no_other_feature(run, with_toy):
    run(ON_THE_TOY.check_tensors, features="toy", env=with_toy)


def test_the_translation_names_no_vendor_and_compares_no_name():
    vendor = re.compile(r"(?<![a-z])npu|hccl|ascend|huawei|(?<![a-z])cann(?![a-z])", re.IGNORECASE)
    comparison = re.compile(r"\.name (==|!=|in|not in) [\"(\[{]")
    files = list((PACKAGE / "features/_shared/cuda").rglob("*.py"))
    lines = [f"{file.name}: {line}" for file in files for line in file.read_text().splitlines()]
    assert len(files) > 10
    # pickle's operations have names too.
    assert [
        line for line in lines if vendor.search(line) or comparison.search(line.replace("operation.name", ""))
    ] == []
