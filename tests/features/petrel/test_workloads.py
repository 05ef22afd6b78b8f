"""Ordinary scripts, unchanged, give the same result in a bucket as on a disk."""

import re
from pathlib import Path

import pytest

WORKLOADS = Path(__file__).resolve().parents[2] / "workloads"


def result_of(process):
    (line,) = [line for line in process.stdout.splitlines() if line.startswith("RESULT")]
    return line


@pytest.mark.parametrize(
    "name",
    [
        "plain_torch",
        pytest.param("spm_train", marks=pytest.mark.slow),
        pytest.param("hf_pretrained", marks=pytest.mark.slow),
        pytest.param("hf_trainer", marks=pytest.mark.slow),
    ],
)
def test_same_result_and_files_as_on_a_disk(name, run, bucket, tmp_path):
    disk = tmp_path / "disk"
    on_disk = run(WORKLOADS / f"{name}.py", disk)
    in_bucket = run(WORKLOADS / f"{name}.py", f"{bucket.url}/run", features="npu,petrel")

    assert result_of(in_bucket) == result_of(on_disk)
    assert bucket.files("run/") == sorted(str(path.relative_to(disk)) for path in disk.rglob("*") if path.is_file())
    assert not list(run.cwd.iterdir())
    assert not list(run.cache.glob("*/spool/*"))
    assert not re.findall(r"autopatch: (?!.*NPU).*", in_bucket.stderr)


def test_without_the_feature_nothing_reaches_the_bucket(run, bucket):
    run(WORKLOADS / "plain_torch.py", f"{bucket.url}/run", check=False)

    assert bucket.keys() == []
    assert [path.name for path in run.cwd.iterdir()] == ["s3:"]
