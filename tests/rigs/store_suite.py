"""With `--store NAME`, a storage test passes, ends in that store's stated refusal, or is left out below."""

import re

import pytest

from tests.rigs.stores import NO_CONDITIONS, NO_DELETE, NO_LISTING, STORES

_UNGUARDED = [name for name, store in STORES.items() if store.says == NO_CONDITIONS]
_UNLISTED = [name for name, store in STORES.items() if store.says == NO_LISTING]
_VERSIONED = [name for name, store in STORES.items() if store.is_versioned]
_IN_A_PREFIX = [name for name, store in STORES.items() if store.root]

# Parts of a test's id, the stores, and why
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
        ["obs", "obs-parallel", "cos", "gcs", "express", "seaweedfs", *_IN_A_PREFIX],
        "it counts MinIO's requests",
    ),
    ("count_few_requests counts_two_requests", list(STORES), "it counts the requests that plain MinIO needs"),
    ("mapped_again", ["bare-etags"], "it expects MinIO's headers"),
    ("pinned_ranges refuses_crc32", ["bare-etags", "express"], "it expects MinIO's headers"),
    ("xml_cannot_carry", ["obs-parallel"], "the first version of listings cannot show such names"),
    ("first_answer_was_lost", ["seaweedfs", "express", *_IN_A_PREFIX], "it needs a full listing of uploads"),
    ("public_bucket", ["seaweedfs"], "it refuses the test's bucket policy"),
    ("random_operations", _VERSIONED, "MinIO lists no folder that has the name of a deleted file"),
    (
        "signal_during_a_rename claims_a_name folders_are_prefixes copytree_as_on while_reading_ahead",
        _UNLISTED,
        "it needs a listing, whose refusal it does not show",
    ),
    (
        "signal_during_a_rename a_killed_rename publishes_its_folder random_operations two_nodes",
        ["minio-no-delete"],
        "it needs a delete, whose refusal it does not show",
    ),
    ("into_the_buckets folder[bucket]", ["minio-no-listing"], "it needs to know which buckets there are"),
    ("lose_no_line", ["versions-kept"], "it expects no warning"),
    ("test_config.py absent_bucket", ["express"], "it goes round the imitation"),
    (
        "a_bucket] absent_bucket folder[bucket] into_the_buckets test_spellings.py thousand_keys from_a_listing",
        _IN_A_PREFIX,
        "it needs the whole bucket",
    ),
]


def pytest_runtest_setup(item):
    for words, stores, reason in _LEFT_OUT:
        if item.config.getoption("store") in stores and any(word in item.nodeid for word in words.split()):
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
