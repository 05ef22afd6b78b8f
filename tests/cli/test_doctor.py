import json

import pytest

from tests.rigs.s3_server import SECRET_KEY


@pytest.fixture
def doctor(run):
    """The findings by name, and the details of the problems among them."""

    def examine(*arguments, flags=(), **options):
        result = run([*flags, "-m", "autopatch", "doctor", "--json"], *arguments, check=False, **options)
        assert SECRET_KEY not in result.stdout + result.stderr
        report = json.loads(result.stdout)
        problems = [each["detail"] for each in report["findings"] if each["level"] == "problem"]
        assert result.returncode == (not report["ok"]) == bool(problems)
        return {each["name"]: each["detail"] for each in report["findings"]}, problems

    return examine


def test_a_healthy_installation(doctor, cli, toys):
    toys.write("toy/__init__.py", "print('noise'); __version__ = '2.0'; from toy.core import greet")
    toys.tagger("absent", "absent_library.part:f")
    toys.tagger("quiet", options="unless=lambda: 'not needed'")
    found, problems = doctor(features="shout,absent,quiet")
    assert problems == []
    assert found["toy"] == "2.0"
    assert found["shout.upper-case"] == "applied: wraps toy.core:greet"
    assert found["absent.tag"] == "waiting: absent_library is not installed"
    assert found["quiet.tag"] == "skipped: not needed"
    assert cli("doctor", features="shout").stdout.endswith("No problem found.\n")


@pytest.mark.parametrize(
    ("target", "options", "library", "reason"),
    [
        ("lib:gone", "", "", "failed: AttributeError"),
        ("lib:f", "requires='lib>=2'", "__version__ = '1.0'", "skipped: needs lib>=2, found 1.0"),
        ("lib:f", "", "raise OSError('no driver')", "lib cannot be imported: OSError: no driver"),
        ("lib:f", "", "import os; os._exit(9)", "ended Python with status 9"),
    ],
)
def test_a_patch_that_would_not_apply(doctor, toys, target, options, library, reason):
    toys.write("lib.py", library)
    toys.tagger("tag", target, options)
    (problem,) = doctor(features="tag")[1]
    assert reason in problem


def test_bad_settings(cli, toys):
    result = cli("doctor", "--verbose", features="shuot", env={"AUTOPATCH_LOG": "loud"}, check=False)
    unknown, level = result.stdout.splitlines()[-2:]
    assert result.returncode == 1
    assert unknown.startswith("Problem: ") and "did you mean 'shout'?" in unknown and "AUTOPATCH_LOG='loud'" in level


@pytest.mark.parametrize(("flags", "cause"), [([], "pip install --target"), (["-S"], "python -S never runs")])
def test_a_pth_file_that_never_runs(doctor, bare_python, flags, cause):
    (problem,) = doctor(flags=flags, features="shout", python=bare_python)[1]
    assert cause in problem and "autopatch run" in problem


def test_with_autopatch_unset_every_feature_is_examined(doctor, bucket, no_ml_libraries):
    found, problems = doctor()
    assert problems == [] and "nothing is patched" in found["AUTOPATCH"]
    assert {name.partition(".")[0] for name in found} >= {"petrel", "npu", "shout"}


def test_a_location_that_works_is_left_as_it_was(doctor, bucket, no_ml_libraries):
    found, problems = doctor(f"{bucket.url}/run", features="petrel")
    assert problems == []
    assert found.keys() >= {"list", "write", "read", "pages", "conditions", "multipart", "copy", "delete", "versioning"}
    assert any(bucket.endpoint in detail for detail in found.values())
    assert bucket.keys() == []


def test_a_bucket_that_does_not_exist(doctor, bucket, no_ml_libraries):
    assert "no-such-bucket" in doctor("s3://no-such-bucket/run", features="petrel")[1][0]


def test_a_location_with_petrel_off(doctor, bucket, toys):
    (problem,) = doctor(bucket.url, features="shout")[1]
    assert "does not name petrel" in problem


def test_a_configuration_file_that_is_missing(doctor, no_ml_libraries):
    assert "absent.conf" in doctor(features="petrel", env={"AUTOPATCH_PETREL_CONF": "absent.conf"})[1][0]


def test_a_vendors_keys_without_an_endpoint(doctor, bucket, no_ml_libraries):
    found, problems = doctor("oss://b", features="petrel", env={"OSS_ACCESS_KEY_ID": "a", "OSS_ACCESS_KEY_SECRET": "b"})
    assert "OSS_REGION" in found["oss"] and "OSS_REGION" in problems[0]
