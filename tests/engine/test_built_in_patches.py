"""Rules that hold for every built-in patch, on whichever of its libraries are installed."""

import json
from pathlib import Path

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


@pytest.mark.slow
def test_each_patch_applies_and_accepts_the_calls_that_its_original_does(run):
    report = json.loads(run(Path(signatures.__file__), *FEATURES).stdout.splitlines()[-1])
    assert report["problems"] == []
    assert report["checked"] > 0


@pytest.mark.slow
def test_disabling_puts_back_every_object_that_was_wrapped(run):
    code = """
        import sys, autopatch
        from autopatch.cli.survey import survey
        from autopatch.engine import slots
        from autopatch.engine.wrapper import is_wrapper

        list(survey(sys.argv[1:]))
        places = list(filter(slots.exists, slots._known))
        autopatch.disable()
        before = [slots._Slot.at(place) for place in places]
        assert not [place for place, slot in zip(places, before) if is_wrapper(slot.function)]
        with autopatch.enabled(*sys.argv[1:]):
            assert is_wrapper(open)
        print([place for place, slot in zip(places, before) if slots._Slot.at(place).content is not slot.content])
    """
    assert run(code, *FEATURES).stdout == "[]\n"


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
