"""What release 2dd9daf left unsent is recovered. data/README.md says how the files were made."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

RECORDED = Path(__file__).parent / "data" / "2dd9daf"


def restore(case, run, bucket):
    """Put the node and the bucket as the release left them."""
    seen = json.loads((RECORDED / case / "server.json").read_text())
    if seen["object"]:
        bucket.client.put_object(Bucket=bucket.name, Key="file", **seen["object"])
    names = {seen["bucket"]: bucket.name, seen["endpoint"]: bucket.endpoint}
    for upload in seen["uploads"]:
        names[upload] = bucket.client.create_multipart_upload(Bucket=bucket.name, Key="file")["UploadId"]
        bucket.client.upload_part(Bucket=bucket.name, Key="file", UploadId=names[upload], PartNumber=1, Body=b"x")

    node = run.cache / f"user-{os.geteuid()}"
    shutil.copytree(RECORDED / case, node, ignore=shutil.ignore_patterns("server.json"))
    for note in node.rglob("*.json"):
        text = note.read_text()
        for old, new in names.items():
            text = text.replace(old, new)
        note.write_text(text)
    for data in node.rglob("data"):  # git keeps no times, and each was written after its object
        os.utime(data, (time.time() + 5,) * 2)


def left_on_the_node(run):
    return [*run.cache.glob("*/spool/*"), *run.cache.glob("*/uploads/*")]


WHOLE = {
    "refused-write": bytes(range(256)),
    "killed-write": b"unsent",
    "killed-log": b"sent unsent",
    "refused-append": b"old unsent",
    "killed-append": b"old sent unsent",
    "append-that-arrived": b"old once",
}


@pytest.mark.parametrize("case", WHOLE)
def test_a_spool_is_sent(run, bucket, case):
    restore(case, run, bucket)
    assert run(["-m", "autopatch", "recover"]).stdout.startswith(f"{bucket.url}/file: sent ")
    assert {key: bucket.get(key) for key in bucket.files()} == {"file": WHOLE[case]}
    assert left_on_the_node(run) == []


def test_an_unfinished_upload_is_aborted(run, bucket):
    restore("unfinished-upload", run, bucket)
    assert len(bucket.unfinished_uploads("file")) == 1
    assert run(["-m", "autopatch", "recover"]).stdout == f"{bucket.url}/file: aborted an unfinished upload\n"
    assert bucket.unfinished_uploads("file") == [] and bucket.get("file") == b"old "
    assert left_on_the_node(run) == []


@pytest.mark.any_server
@pytest.mark.parametrize("flag", ["--dry-run", "-n"])
def test_a_dry_run_changes_nothing(run, bucket, flag):
    restore("refused-write", run, bucket)
    assert run(["-m", "autopatch", "recover", flag]).stdout == f"{bucket.url}/file: would send 256 bytes\n"
    assert bucket.get("file") == b"old " and len(left_on_the_node(run)) == 1
