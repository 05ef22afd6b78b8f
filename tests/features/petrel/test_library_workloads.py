"""Scripts that use the data and logging libraries give the same result in a bucket as on a disk."""

import re

import pytest

from tests.features.petrel.test_workloads import WORKLOADS, result_of


def comparable(names):
    """An event file is named after its time and process."""
    return sorted(re.sub(r"tfevents\..*", "tfevents", name) for name in names)


@pytest.mark.parametrize(
    "name",
    [
        "images",
        "tables",
        pytest.param("hf_datasets", marks=pytest.mark.slow),
        pytest.param("lightning_fit", marks=pytest.mark.slow),
    ],
)
def test_same_result_and_files_as_on_a_disk(name, run, bucket, tmp_path):
    disk = tmp_path / "disk"
    on_disk = run(WORKLOADS / f"{name}.py", disk, env={"HF_HOME": tmp_path / "hf"})
    in_bucket = run(WORKLOADS / f"{name}.py", f"{bucket.url}/run", features="petrel")

    assert result_of(in_bucket) == result_of(on_disk)
    files = [str(path.relative_to(disk)) for path in disk.rglob("*") if path.is_file()]
    assert comparable(bucket.files("run/")) == comparable(files)
    assert not list(run.cwd.iterdir())
    assert not list(run.cache.glob("*/spool/*"))
    assert "autopatch: " not in in_bucket.stderr
