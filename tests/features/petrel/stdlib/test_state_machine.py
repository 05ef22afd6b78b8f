import os
from pathlib import Path

import pytest


@pytest.mark.slow
def test_random_operations_do_the_same_on_a_disk_and_in_a_bucket(run, bucket, tmp_path):
    seed, examples = os.environ.get("FUZZ_SEED", 0), os.environ.get("FUZZ_EXAMPLES", 25)
    machine = Path(__file__).with_name("state_machine.py")
    result = run(machine, tmp_path / "disk", bucket.url, seed, examples, features="petrel")
    successes, errors = map(int, result.stdout.split())
    assert successes > 50 and errors > 50

    files = [path for path in (tmp_path / "disk").rglob("*") if path.is_file()]
    on_disk = {f"{seed}-{path.relative_to(tmp_path / 'disk')}": path.read_bytes() for path in files}
    assert {key: bucket.get(key) for key in bucket.files()} == on_disk
    assert not list(run.cwd.glob("s3:"))
