import pytest

from tests.rigs.cases import Program
from tests.rigs.petreloss import write_conf
from tests.rigs.proxy import s3_error

CHECKPOINTS = Program(__file__, "programs/distributed_checkpoints.py")

pytestmark = [pytest.mark.slow, pytest.mark.warm]


@pytest.mark.parametrize("name", ["named", "alias", "path", "split", "last"])
def test_cluster_names_conversions_and_a_save_that_nobody_waits_for(petrel, run, bucket, name):
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    petrel(getattr(CHECKPOINTS, name))
    assert bucket.files(f"{name}/") == [".metadata", "__0_0.distcp"]
    assert not list(run.cwd.iterdir())


@pytest.mark.parametrize("case", CHECKPOINTS.checks, ids=str)
def test_writers_and_readers(petrel, run, bucket, case):
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    petrel(case)
    assert not list(run.cwd.iterdir())


def test_a_failed_save_raises_and_leaves_no_metadata(petrel, bucket, proxy):
    bucket.put("run/", b"")
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    failed = petrel(CHECKPOINTS.save_a_small_one, check=False)
    assert failed.returncode == 1 and "kept in" in failed.stderr
    assert bucket.files() == []
