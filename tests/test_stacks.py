"""docs/versions.md says what CI runs, and what each stack can do."""

import importlib
import json
import pkgutil
import re
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from autopatch import compat
from autopatch.base.versions import Ability
from autopatch.engine.catalog import built_in_names
from tests.rigs import cann

ROOT = Path(__file__).resolve().parents[1]
STACKS = ROOT / "tests" / "stacks"
CI = (ROOT / ".ci" / "run").read_text()
PAGE = (ROOT / "docs" / "versions.md").read_text()
FEATURES = [name for name, members in built_in_names().items() if members == (name,)]
LIBRARIES = ("torch", "transformers", "deepspeed", "safetensors")
# Where the tests of a feature are, if not in a folder of its name.
FOLDERS = {"cpu": "_shared/cuda"}

ABILITIES = [
    each
    for module in pkgutil.iter_modules(compat.__path__)
    for each in vars(importlib.import_module(f"{compat.__name__}.{module.name}")).values()
    if isinstance(each, Ability)
]
MATRIX, LOSSES = (
    [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines() if not line.startswith("|-")]
    for table in re.findall(r"(?:^\|.*\n)+", PAGE, re.MULTILINE)
)
COLUMNS = {name: {row[0].strip("`"): row[at] for row in MATRIX[1:]} for at, name in enumerate(MATRIX[0]) if at}


def pins_of(stack):
    files = [ROOT / "tests" / "requirements.txt", *([] if stack == "main" else [STACKS / stack / "pins.txt"])]
    return dict(pin for file in files for pin in re.findall(r"^([\w-]+)==([\w.]+)", file.read_text(), re.MULTILINE))


def verdict(feature, pins):
    needs = [(Requirement(each.requirement), each) for each in ABILITIES if feature in each.features]
    lost = [ability for need, ability in needs if pins[need.name] not in need.specifier]
    return "No" if any(each.essential for each in lost) else "In part" if lost else "Yes"


def test_the_columns_are_the_lanes():
    lanes = re.findall(r"^ *lane .* --stack ([\w.]+)", CI, re.MULTILINE)
    assert sorted(lanes) == sorted(each.name for each in STACKS.iterdir()) == sorted(COLUMNS.keys() - {"main"})


def test_the_pythons_without_torch_are_the_light_lanes():
    (said,) = re.findall(r"also tested on Python (.*?)\. ", PAGE)
    assert set(re.findall(r"3\.\d+", said)) == set(re.findall(r"--light ([\d.]+)", CI))
    assert re.search(r"--light 3\.10 --floors", CI)


@pytest.mark.parametrize("stack", COLUMNS)
def test_a_column_is_what_its_lane_installs_and_can_do(stack):
    pins = pins_of(stack)
    (python,) = set(
        re.findall(r"python=([\d.]+)", CI if stack == "main" else (STACKS / stack / "conda.txt").read_text())
    )
    expected = {"Python": python, "torch_npu": cann.WHEELS.get(pins["torch"], "None")}
    expected |= {name: pins[name] for name in LIBRARIES} | {name: verdict(name, pins) for name in FEATURES}
    assert COLUMNS[stack] == expected


@pytest.mark.parametrize("stack", sorted(COLUMNS.keys() - {"main"}))
@pytest.mark.parametrize("feature", FEATURES)
def test_a_lane_tests_every_feature_that_works_there(stack, feature):
    folder = f"tests/features/{FOLDERS.get(feature, feature.replace('-', '_'))}"
    assert COLUMNS[stack][feature] == "No" or folder in (STACKS / stack / "tests.txt").read_text()


def test_the_page_lists_every_loss():
    assert sorted(LOSSES[1:]) == sorted([f"`{each.requirement}`", each.loss] for each in ABILITIES)


@pytest.mark.slow
@pytest.mark.quick_imports
def test_this_stack_is_its_column_and_doctor_agrees(run):
    installed = {name: Version(version(name)).base_version for name in LIBRARIES}
    (stack,) = (name for name, column in COLUMNS.items() if installed.items() <= column.items())
    assert stack == "main" or COLUMNS[stack]["Python"] == "{}.{}".format(*sys.version_info)

    working = [name for name in FEATURES if COLUMNS[stack][name] != "No"]
    done = run(["-m", "autopatch", "doctor", "--json", "--build"], features=",".join(working))
    findings = json.loads(done.stdout)["findings"]
    losers = {name for each in findings if each["section"] == "abilities" for name in each["name"].split(", ")}
    assert losers == {name for name in working if COLUMNS[stack][name] == "In part"}
    assert not [each for each in findings if "skipping patches" in each["detail"]]
