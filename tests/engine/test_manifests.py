"""When a manifest's modules are loaded, and under which condition."""

from autopatch.engine.feature import START, Manifest
from tests.rigs.cases import Program


def test_what_is_included_comes_after_and_stays_as_it_was():
    shared = Manifest("shared", at_start=["exits"], after_import={"torch": ["compiler"]}, unless=print)
    own = Manifest("own", before_import={"torch": ["early"]}, after_import={"torch": ["late"]}, includes=[shared])
    assert own.after_import == {"torch": ["own.late", "shared.compiler"]}
    assert own.modules() == {
        "shared.exits": START,
        "own.early": "torch",
        "own.late": "torch",
        "shared.compiler": "torch",
    }
    assert own.conditions == {"shared.exits": print, "shared.compiler": print}
    assert shared.after_import == {"torch": ["shared.compiler"]}


def test_unless_skips_its_own_modules_quietly_and_not_those_included(run, toys):
    toys.tagger("inner")
    result = run(Program(__file__, "programs/manifests.py").conditional, warm=False)
    assert (result.stdout, result.stderr) == ("inner(hello you)\nskipped: not today\n", "")


def test_a_search_that_finds_nothing_loads_the_modules_that_wait_for_it(run, toys):
    result = run(Program(__file__, "programs/manifests.py").sought, warm=False)
    assert (result.stdout, result.stderr) == ("hello you\nHELLO YOU\n", "")
