"""A module that only shares a library's name is left alone, quietly."""

import ast
import re
import sys
from importlib.machinery import PathFinder

import pytest

from autopatch.engine import catalog
from autopatch.engine.namesakes import namesake_at
from autopatch.features.marks import LIBRARY_MARKS

FEATURES = catalog.select(catalog.built_in_names()).features
WATCHED = sorted({library for feature in FEATURES.values() for library in feature.libraries()})
# From Python 3.13 pathlib imports glob, so start-up has loaded the real one before a repository can shadow it.
STANDARD = ["filecmp", "tarfile", *["glob"] * (sys.version_info < (3, 13))]
STRICT = {"features": ",".join(FEATURES), "env": {"AUTOPATCH_STRICT": "1"}}


def write(folder, module, as_package=True):
    for depth in range(module.count(".") + 1 if as_package else 0):
        package = folder.joinpath(*module.split(".")[: depth + 1])
        package.mkdir(parents=True, exist_ok=True)
        (package / "__init__.py").touch()
    if not as_package:
        (folder / f"{module}.py").touch()


@pytest.mark.parametrize("as_package", [False, True])
def test_every_library_under_every_feature(run, as_package):
    modules = [*WATCHED, *LIBRARY_MARKS] if as_package else [*LIBRARY_MARKS, *STANDARD]
    for module in modules:
        write(run.cwd, module, as_package)
    code = f"""
import autopatch, sys
for name in {modules}:
    __import__(name)
    assert [each for each in vars(sys.modules[name]) if callable(getattr(sys.modules[name], each))] == [], name
print(*{{row.state for row in autopatch.status() if "torch-load" in row.name or row.state == "failed"}})
"""
    result = run(["-c", code], **STRICT)
    assert (result.stdout, result.stderr) == ("skipped\n", "")


def test_one_that_is_imported_before_the_feature_is_enabled(run):
    write(run.cwd, "numpy", as_package=False)
    code = "import numpy, autopatch; autopatch.enable('petrel'); print(*(row.reason for row in autopatch.status()))"
    result = run(["-c", code], env=STRICT["env"])
    assert f"{run.cwd}/numpy.py only shares the name of the library numpy" in result.stdout and not result.stderr


@pytest.mark.parametrize(
    ("files", "is_library"),
    [
        (["datasets.py"], False),
        (["datasets/coco.py"], False),
        (["datasets/__init__.py", "datasets/coco.py"], False),
        (["datasets.py", "datasets-9.dist-info/METADATA"], False),
        (["datasets/__init__.py", "datasets/arrow_dataset.py"], True),  # a checkout
        (["datasets/__init__.py", "datasets-9.dist-info/METADATA"], True),  # a version without the mark
        (["datasets.abi3.so"], True),
    ],
)
def test_what_counts_as_the_library(tmp_path, files, is_library):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert (namesake_at("datasets", PathFinder.find_spec("datasets", [str(tmp_path)])) is None) == is_library


def test_every_library_that_a_patch_names_has_a_mark(pytestconfig):
    named = {library.partition(".")[0] for library in WATCHED}
    for path in (pytestconfig.rootpath / "autopatch/features").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "patch":
                named.update(re.findall(r"'(\w+)[\w.]*:", ast.unparse(node)))
    assert named - sys.stdlib_module_names - LIBRARY_MARKS.keys() == set()


def test_the_installed_libraries_have_their_marks():
    """Without it, a library is known only where it is installed, and not in a checkout."""
    specs = {name: spec for name in LIBRARY_MARKS if (spec := PathFinder.find_spec(name))}
    marks = {
        name: PathFinder.find_spec(LIBRARY_MARKS[name], spec.submodule_search_locations) for name, spec in specs.items()
    }
    assert [name for name, mark in marks.items() if not mark] == []


def test_a_mark_may_be_a_folder_without_an_init(tmp_path):
    write(tmp_path, "triton")
    (tmp_path / "triton" / LIBRARY_MARKS["triton"]).mkdir()
    assert namesake_at("triton", PathFinder.find_spec("triton", [str(tmp_path)])) is None
