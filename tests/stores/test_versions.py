"""In a bucket with versioning, a growing log leaves no pile of copies."""

import pytest

from tests.rigs.runner import messages

pytestmark = pytest.mark.warm

GROW = """
    import os, sys
    with open(os.environ["ROOT"] + "/log", sys.argv[1]) as log:
        for line in range(5):
            log.write(b"x" if "b" in sys.argv[1] else "x")
            log.flush()
            os.fsync(log)
"""


@pytest.mark.parametrize(("mode", "content"), [("a", b"oldxxxxx"), ("w", b"xxxxx"), ("wb", b"xxxxx")])
def test_only_what_was_there_before_is_kept(on, run, mode, content):
    bucket = on("minio-versioned")
    bucket.put("log", b"old")
    assert run(GROW, mode, features="petrel").stderr == ""
    versions = bucket.client.list_object_versions(Bucket=bucket.name)["Versions"]
    assert [each["Size"] for each in versions] == [len(content), 3] and bucket.get("log") == content
    assert bucket.versions() == ["log", "log"]


@pytest.mark.parametrize(("mode", "count"), [("a", 1), ("w", 2)])
def test_a_file_that_is_written_anew_keeps_its_history(on, run, mode, count):
    bucket = on("minio-versioned")
    run(GROW, mode, features="petrel"), run(GROW, mode, features="petrel")
    assert bucket.versions() == ["log"] * count


@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_server_that_only_names_versions_has_none_deleted(on, run, mode):
    bucket = on("r2")
    assert run(GROW, mode, features="petrel").stderr == "" and bucket.get("log") == b"xxxxx"


@pytest.mark.parametrize("store", ["versions-kept", "minio-versioned"])
def test_where_none_may_be_deleted_an_open_log_is_sent_less_often(on, run, store):
    bucket = on(store, watched=True)
    code = """
        import os
        from autopatch.storage.writes import draft, drafts
        draft._LOG_SECONDS, draft._IDLE_FACTOR, drafts._start_uploader = 0, 0, lambda: None
        with open(os.environ["ROOT"] + "/log", "w") as log:
            for _ in range(6):
                print("x" * 1_000_000, file=log, flush=True)
                drafts._drafts[0].upload_if_due()
    """
    said = messages(run(code, features="petrel"))
    uploads, kept = (3, 3) if store == "versions-kept" else (6, 1)
    assert (len(bucket.proxy.of_kind("put")), bucket.versions().count("log")) == (uploads, kept)
    assert len(bucket.get("log")) == 6_000_006 and ["1 GB a day" in line for line in said] == [True] * (kept > 1)


def test_so_does_one_that_is_rewritten_while_it_is_open(on, run):
    bucket = on("minio-versioned")
    code = """
        import os
        with open(os.environ["ROOT"] + "/best", "w") as file:
            for text in ("0.5", "0.75", "NaN"):
                file.seek(0), file.write(text), file.truncate(), file.flush(), os.fsync(file)
    """
    run(code, features="petrel")
    assert bucket.versions() == ["best"] * 3


def test_trials_leave_nothing_where_versioning_has_been_suspended(on, run):
    bucket = on("minio-versioned")
    bucket.client.put_bucket_versioning(Bucket=bucket.name, VersioningConfiguration={"Status": "Suspended"})
    assert run(GROW, "a", features="petrel").stderr == "" and bucket.versions() == ["log"]
