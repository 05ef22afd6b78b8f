"""Rules that hold for every built-in patch, on whichever of its libraries are installed."""

import ast
import json
from pathlib import Path
from unittest import mock

import pytest

from autopatch.engine import catalog
from autopatch.engine.describe import describe
from tests.rigs import signatures

FEATURES = [name for name, members in catalog.built_in_names().items() if members == (name,)]


@pytest.mark.parametrize("name", FEATURES)
def test_each_patch_has_its_own_name_and_says_why_it_exists(name):
    patches = describe(*catalog.find(name))
    assert len({patch.name for patch in patches}) == len(patches) > 0
    assert [patch.name for patch in patches if "\n\nWhy: " not in patch.doc] == []


def test_leaving_out_more_patches_parses_no_more_source():
    catalog.select(["petrel,-listdir"])
    with mock.patch("ast.parse", wraps=ast.parse) as parse:
        left_out = catalog.select(["petrel,-stat,-petrel.scandir"]).left_out
    assert (left_out, parse.call_count) == ({"petrel.stat", "petrel.scandir"}, 0)


@pytest.mark.slow
@pytest.mark.quick_imports
def test_each_patch_applies_and_accepts_the_calls_that_its_original_does(run):
    report = json.loads(run(Path(signatures.__file__), *FEATURES).stdout.splitlines()[-1])
    assert report["problems"] == []
    assert report["checked"] > 0


@pytest.mark.slow
@pytest.mark.quick_imports
def test_disabling_puts_back_every_object_that_was_wrapped(run):
    assert run(Path(__file__).with_name("programs") / "put_back.py", *FEATURES).stdout == "[]\n"


@pytest.mark.parametrize(
    ("patch", "fits"),
    [
        (lambda load, f, *args, **kwargs: None, True),
        (lambda load, /, *args, **kwargs: None, True),
        (lambda load, path, *args, **kwargs: None, False),
        (lambda load, f, /, *args, **kwargs: None, False),
        (lambda load, f, map_location, **kwargs: None, False),
        (lambda load, f, map_location=None: None, False),
    ],
)
def test_the_check_of_signatures_can_fail(patch, fits):
    assert fits == (not list(signatures.mismatches(patch, lambda f, map_location=None, *, mmap=None: None)))
