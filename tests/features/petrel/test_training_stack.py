"""DeepSpeed, accelerate, mmengine and torch.distributed.checkpoint give the same result in a bucket as on a disk."""

import re
from pathlib import Path

import pytest

from tests.rigs.old_transformers import VERSION, with_old_transformers

pytestmark = pytest.mark.slow

WORKLOADS = Path(__file__).resolve().parents[2] / "workloads"


def result_of(process):
    (line,) = [line for line in process.stdout.splitlines() if line.startswith("RESULT")]
    return line


def undated(names):
    """mmengine names a run's folder and logs after the second in which it began."""
    return sorted({re.sub(r"\d{8}_\d{6}", "DATE", str(name)) for name in names})


def compare_with_a_disk(name, run, bucket, disk):
    on_disk = run(WORKLOADS / f"{name}.py", disk)
    in_bucket = run(WORKLOADS / f"{name}.py", f"{bucket.url}/run", features="petrel")

    assert result_of(in_bucket) == result_of(on_disk)
    assert undated(bucket.files("run/")) == undated(
        path.relative_to(disk) for path in disk.rglob("*") if path.is_file()
    )
    assert not list(run.cwd.iterdir())
    assert not list(run.cache.glob("*/spool/*"))
    assert not re.findall(r"autopatch: .*", in_bucket.stderr)


@pytest.mark.parametrize("name", ["ds_zero2", "ds_zero13", "accelerate_state", "mm_runner", "dcp_ranks"])
def test_same_result_and_files_as_on_a_disk(name, run, bucket, tmp_path):
    compare_with_a_disk(name, run, bucket, tmp_path / "disk")


@pytest.mark.parametrize("name", ["hf_pretrained", "hf_trainer", "spm_train"])
def test_transformers_4(name, run, bucket, tmp_path):
    run.env |= with_old_transformers()
    assert run("from importlib.metadata import version; print(version('transformers'))").stdout.strip() == VERSION
    compare_with_a_disk(name, run, bucket, tmp_path / "disk")


def test_without_the_feature_nothing_reaches_the_bucket(run, bucket):
    run(WORKLOADS / "accelerate_state.py", f"{bucket.url}/run", check=False)

    assert bucket.keys() == []
    assert [path.name for path in run.cwd.iterdir()] == ["s3:"]
