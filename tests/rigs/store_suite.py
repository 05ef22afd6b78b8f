"""With `--store NAME`, a storage test passes, ends in that store's stated refusal, or is left out below."""

import re

import pytest

from tests.rigs.stores import NO_CONDITIONS, NO_DELETE, NO_LISTING, STORES

_UNGUARDED = [name for name, store in STORES.items() if store.says == NO_CONDITIONS]
_UNLISTED = [name for name, store in STORES.items() if store.says == NO_LISTING]
_IN_A_PREFIX = [name for name, store in STORES.items() if store.root]

# Words of the test's name, the stores, and why
_LEFT_OUT = [
    (
        "one_process_ lose_no_line loses_no_line just_before comes_in_between among_equal_lines",
        _UNGUARDED,
        "several writers at once, of which this store's warning tells",
    ),
    (
        "lost_answers_in_the_rename a_killed_rename wins[no",
        _UNGUARDED,
        "it spoils a conditional write, and none is sent",
    ),
    (
        "own_pages too_large_for_one_copy",
        ["obs", "obs-parallel", "cos", "gcs", "seaweedfs"],
        "it counts MinIO's requests",
    ),
    ("xml_cannot_carry", ["obs-parallel"], "the first version of listings cannot show such names"),
    ("first_answer_was_lost", ["seaweedfs"], "it does not say when an upload began"),
    ("public_bucket", ["seaweedfs"], "it refuses the test's bucket policy"),
]


def pytest_runtest_setup(item):
    for words, stores, reason in _LEFT_OUT:
        if item.config.getoption("store") in stores and any(word in item.name for word in words.split()):
            pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    says = STORES[name].says if (name := item.config.getoption("store")) else ""
    try:
        return (yield)
    except AssertionError as failure:
        if says in (NO_LISTING, NO_DELETE) and re.search(f"must allow {says}|bucket: .*PermissionError", str(failure)):
            pytest.xfail(f"refused for want of {says}")
        raise
