"""Each scenario gives the same results, errors and files in a bucket as on a disk without autopatch."""

import ast
import json
import sys
from itertools import zip_longest
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SCENARIOS = sorted((HERE / "scenarios").glob("*.py"))
if sys.version_info < (3, 14):
    SCENARIOS.remove(HERE / "scenarios" / "python_3_14.py")
each_file = pytest.mark.parametrize("scenarios", SCENARIOS, ids=lambda path: path.stem)
each_scenario = pytest.mark.parametrize(
    ("scenarios", "scenario"),
    [
        pytest.param(path, node.name, id=f"{path.stem}-{node.name}")
        for path in SCENARIOS
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
    ],
)


def play_on_disk(run, scenarios, scenario):
    # Relative and with a double slash, so that Path and abspath change it as they change a URL.
    return json.loads(run(HERE / "play.py", scenarios, "..//disk", scenario).stdout)


def contents_of_disk(folder):
    """Files with their bytes, links with their targets, and folders with None."""

    def content(path):
        return bytes(path.readlink()) if path.is_symlink() else path.read_bytes() if path.is_file() else None

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def contents_of_bucket(bucket):
    keys = bucket.keys()
    folders = {key[:at]: None for key in keys for at, letter in enumerate(key) if letter == "/"}
    return folders | {key: bucket.get(key) for key in keys if not key.endswith("/")}


@pytest.mark.warm("csv", "gzip", "inspect", "logging.handlers", "pathlib", "pkgutil", "runpy", "tarfile", "zipfile")
@each_scenario
def test_same_results_and_files(scenarios, scenario, run, bucket):
    expected = play_on_disk(run, scenarios, scenario)
    process = run(HERE / "play.py", scenarios, bucket.url, scenario, features="petrel", env={"AUTOPATCH_STRICT": "1"})
    seen = json.loads(process.stdout)

    assert expected
    assert [name for name, notes in expected.items() if not notes or notes[-1].startswith("CRASH")] == []
    differences = [
        f"{name}\n    disk:   {on_disk}\n    bucket: {in_bucket}"
        for name, notes in expected.items()
        for on_disk, in_bucket in zip_longest(notes, seen[name])
        if on_disk != in_bucket
    ]
    assert not differences, "\n".join(differences)
    assert contents_of_bucket(bucket) == contents_of_disk(run.folder / "disk")
    assert process.stderr == ""
    assert not list(run.cwd.iterdir())
    assert not list(run.cache.glob("*/spool/*"))


@each_file
def test_without_the_feature_everything_lands_in_a_local_folder(scenarios, run, bucket):
    run(HERE / "play.py", scenarios, bucket.url)

    assert bucket.keys() == []
    assert [path.name for path in run.cwd.iterdir()] == ["s3:"]
