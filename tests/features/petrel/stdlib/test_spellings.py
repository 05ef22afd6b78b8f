"""Every way to write a location reaches the same object, and nothing else is taken for one."""

from pathlib import Path

import pytest

from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.warm
@pytest.mark.parametrize("scheme", ["s3", "S3", "petrel", "Petrel", "my-site:s3", "my-site:S3"])
def test_every_spelling_reaches_the_bucket_and_is_kept(run, bucket, scheme):
    (run.home / "petreloss.conf").write_text(
        f"[DEFAULT]\ndefault_cluster = my-site\n[my-site]\nhost_base = {bucket.endpoint}\n"
        f"access_key = {ACCESS_KEY}\nsecret_key = {SECRET_KEY}\n"
    )
    keys = run(PROGRAMS / "spellings.py", bucket.name, scheme, features="petrel").stdout.split()

    assert len(keys) == 13
    assert {key: bucket.get(key) for key in bucket.keys("")} == {f"{key}/file": key.encode() for key in keys}
    assert not list(run.cwd.iterdir())


def test_lookalikes_stay_local(run, bucket):
    names = ["s3", "s3:x", "xs3:", "s3::", "a b:s3:", "petrel", "12:30", "gs:"]
    code = """
        import os, sys
        for name in sys.argv[1:]:
            os.mkdir(name)
            open(f"{name}/file", "w").close()
        assert "botocore" not in sys.modules
    """
    run(code, *names, features="petrel")

    assert sorted(path.parent.name for path in run.cwd.glob("*/file")) == sorted(names)


def test_rmtree_removes_what_a_run_without_the_feature_left(run, bucket):
    bucket.put("run/model", b"remote")
    stray = run.cwd / "work" / "s3:" / bucket.name / "run"
    stray.mkdir(parents=True)
    (stray / "model").write_text("local")
    (stray / "petrel:").write_text("a file")

    run("import shutil; shutil.rmtree('work')", features="petrel")

    assert not list(run.cwd.iterdir())
    assert bucket.get("run/model") == b"remote"
