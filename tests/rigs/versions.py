"""For tests that run on several stacks."""

import pytest

from autopatch.base.versions import unmet


def has(requirement):
    return not unmet(requirement)


def needs(requirement):
    """A mark for a test of something that other versions of the library lack. CI accepts this reason to skip."""
    return pytest.mark.skipif(not has(requirement), reason=f"is for {requirement}")


def marked(cases, **requirements):
    """Cases for `parametrize`. A keyword names one that needs certain versions."""
    assert requirements.keys() <= set(map(str, cases)), requirements
    marks = {name: [needs(requirement)] for name, requirement in requirements.items()}
    return [pytest.param(case, marks=marks.get(str(case), []), id=str(case)) for case in cases]
