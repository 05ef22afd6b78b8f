import pytest

from tests.rigs.cases import Program
from tests.rigs.petreloss import write_conf
from tests.rigs.proxy import s3_error
from tests.rigs.versions import marked, needs

CHECKPOINTS = Program(__file__, "programs/distributed_checkpoints.py")

pytestmark = [pytest.mark.slow, pytest.mark.warm]
with_checkpoint_ids = needs("torch>=2.3")


@with_checkpoint_ids
@pytest.mark.parametrize("name", ["named", "alias", "path", "split", "last"])
def test_cluster_names_conversions_and_a_save_that_nobody_waits_for(petrel, run, bucket, name):
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    petrel(getattr(CHECKPOINTS, name))
    assert bucket.files(f"{name}/") == [".metadata", "__0_0.distcp"]
    assert not list(run.cwd.iterdir())


@with_checkpoint_ids
@pytest.mark.parametrize("case", marked(CHECKPOINTS.checks, the_hugging_face_format="torch>=2.8"))
def test_writers_and_readers(petrel, run, bucket, case):
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    petrel(case)
    assert not list(run.cwd.iterdir())


@with_checkpoint_ids
def test_a_failed_save_raises_and_leaves_no_metadata(petrel, bucket, proxy):
    bucket.put("run/", b"")
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    failed = petrel(CHECKPOINTS.save_a_small_one, check=False)
    assert failed.returncode == 1 and "kept in" in failed.stderr
    assert bucket.files() == []


def test_the_interface_that_every_version_has(petrel, run, bucket):
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    code = """
        import torch, torch.distributed.checkpoint as dcp

        dcp.save_state_dict({"a": torch.ones(2)}, dcp.FileSystemWriter(f"lab:{ROOT}/run"), no_dist=True)
        dcp.load_state_dict(state := {"a": torch.zeros(2)}, dcp.FileSystemReader(f"{ROOT}/run"), no_dist=True)
        assert state["a"].tolist() == [1, 1]
    """
    petrel(code, env={"AUTOPATCH_STRICT": 1})
    assert bucket.files("run/") == [".metadata", "__0_0.distcp"]
    assert not list(run.cwd.iterdir())
