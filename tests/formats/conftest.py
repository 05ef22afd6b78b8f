import os
import re
import sys

import pytest

from tests.rigs.runner import messages
from tests.rigs.storage_fixtures import petrel, proxy  # noqa: F401


@pytest.fixture(autouse=True)
def with_our_programs(run):
    """ffmpeg and sox lie beside this Python."""
    run.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), run.env["PATH"]])


@pytest.fixture
def compare(run, bucket, tmp_path):
    """Runs a case on a disk, and then in a bucket in strict mode. It finds its folder in the variable `ROOT`.

    What it prints and the names of its files must be the same, and nothing may stay local. `varying` is a regular
    expression for what differs in names from run to run, such as a time. Other options go to `run`.
    """

    def compare(case, varying="$^", **options):
        disk = tmp_path / "disk"
        disk.mkdir()
        expected = run(case, env={"ROOT": disk}, **options)
        result = run(case, features="petrel", env={"ROOT": f"{bucket.url}/run", "AUTOPATCH_STRICT": 1}, **options)

        def comparable(names):
            return sorted(re.sub(varying, "*", str(name)) for name in names)

        on_disk = [path.relative_to(disk) for path in disk.rglob("*") if path.is_file()]
        assert result.stdout == expected.stdout != ""
        assert comparable(bucket.files("run/")) == comparable(on_disk)
        assert not messages(result)
        assert not list(run.cwd.iterdir())
        assert not list(run.cache.glob("*/spool/*"))

    return compare
