"""Every way to write a location reaches the same object, and nothing else is taken for one."""

from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY


def test_every_spelling_reaches_the_bucket_and_is_kept(run, bucket):
    (run.home / "petreloss.conf").write_text(
        f"[DEFAULT]\ndefault_cluster = my-site\n[my-site]\nhost_base = {bucket.endpoint}\n"
        f"access_key = {ACCESS_KEY}\nsecret_key = {SECRET_KEY}\n"
    )
    code = """
        import glob, os, sys
        from pathlib import Path

        class Custom:
            def __init__(self, path):
                self.path = path
            def __fspath__(self):
                return self.path

        class Text(str):
            pass

        forms = [str, Text, os.fsencode, Path, Custom, lambda url: Custom(url.encode()), os.path.normpath]
        forms += [os.path.abspath, os.path.realpath, os.path.relpath, lambda url: Path(url).resolve()]
        forms += [lambda url: os.path.join("out", url), lambda url: os.path.join("s3://other/run", url)]
        for scheme in ("s3", "S3", "petrel", "Petrel", "my-site:s3", "my-site:S3"):
            for form in forms:
                key = os.urandom(4).hex()
                folder, path = form(f"{scheme}://{sys.argv[1]}/{key}"), form(f"{scheme}://{sys.argv[1]}/{key}/file")
                with open(path, "w") as file:
                    file.write(key)
                spelt = os.fspath(path)
                assert file.name == spelt
                assert [entry.path for entry in os.scandir(folder)] == [spelt]
                assert glob.glob(spelt + (b"*" if isinstance(spelt, bytes) else "*")) == [spelt]
                assert list(os.walk(folder)) == [(os.fspath(folder), [], [spelt[-4:]])]
                print(key)
        assert os.path.isdir(os.path.dirname(f"s3://{sys.argv[1]}"))
    """
    keys = run(code, bucket.name, features="petrel").stdout.split()

    assert len(keys) == 6 * 13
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
