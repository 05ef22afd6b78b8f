"""On each store, what runs do with files works as on a disk, or is refused with the cause. `doctor` says which."""

import json

import pytest

from tests.rigs.cases import Program
from tests.rigs.runner import Runner, messages
from tests.rigs.stores import NO_CONDITIONS, NO_DELETE, NO_LISTING, PILING_UP, STORES

pytestmark = [pytest.mark.slow, pytest.mark.warm]

HABITS = Program(__file__, "programs/habits.py")
REFUSED = {
    NO_LISTING: {"listings", "renamed_and_removed_folders"},
    NO_DELETE: {"atomic_saves", "rotation", "renamed_and_removed_folders"},
}
# What `doctor` does not find to be in order
LIMITS = {
    NO_CONDITIONS: {"conditions": "note"},
    NO_LISTING: {"list": "problem", "pages": "note"},
    NO_DELETE: {"delete": "problem", "write": "note"},
    PILING_UP: {"versioning": "note", "tidying": "note"},
}
DOCTOR = """
    import json, os
    from autopatch.storage.probe import probe
    print(json.dumps(list(probe(os.environ["ROOT"] + "/not/yet"))))
"""


@pytest.fixture(scope="module")
def on_a_disk(tmp_path_factory):
    run = Runner(tmp_path_factory.mktemp("disk"))
    return json.loads(run(HABITS.play, env={"ROOT": run.cwd}).stdout)


@pytest.mark.parametrize("store", STORES)
def test_habits(run, on, on_a_disk, store):
    bucket, says = on(store), STORES[store].says
    done = run(HABITS.play, features="petrel")
    results = json.loads(done.stdout)

    for habit in REFUSED.get(says, ()):
        assert f"the policy must allow {says}" in results.pop(habit)
    assert results == {habit: on_a_disk[habit] for habit in on_a_disk.keys() - REFUSED.get(says, set())}
    assert (bucket.get("a/log"), bucket.get("a/once"), bucket.get("a/copy")[-3:]) == (b"one\ntwo\n", b"First", b"end")
    assert not list(run.cwd.iterdir())
    assert [says in line for line in messages(done)] == ([True] if says and says != NO_DELETE else [])
    assert says == NO_DELETE or not [key for key in bucket.keys() if ".autopatch-" in key]  # noqa: SIM118
    assert not list(run.cache.glob("*/spool/*"))


@pytest.mark.parametrize("store", STORES)
def test_doctor(run, on, store):
    bucket, says = on(store), STORES[store].says
    steps = json.loads(run(DOCTOR, features="petrel").stdout)

    has_odd_parts = store in ("r2", "gcs", "express")  # the last only because MinIO copies no part under CRC32
    expected = LIMITS.get(says, {}) | ({"multipart": "note"} if has_odd_parts else {})
    assert {name: level for name, level, _ in steps if level != "ok"} == expected
    assert says in " ".join(detail for _, level, detail in steps if level != "ok")
    listed = bucket.client.list_objects_v2(Bucket=bucket.name, Delimiter="/")
    assert "Contents" not in listed and (
        says == PILING_UP or ("CommonPrefixes" not in listed and not bucket.versions())
    )
    assert list(run.cache.glob("*/uploads/*")) == []


def test_seaweedfs_with_versioning_says_that_folders_stay(run, on):
    bucket = on(STORES["seaweedfs"]._replace(is_versioned=True))
    bucket.put("old/", b""), bucket.put("old/a", b"a")
    (warning,) = messages(run(f"import shutil; shutil.rmtree('{bucket.url}/old')", features="petrel"))
    assert "may stay, empty" in warning and bucket.files() == []
