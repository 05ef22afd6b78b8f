import pytest

from tests.rigs.petreloss import write_conf
from tests.rigs.proxy import s3_error

pytestmark = pytest.mark.slow


def test_cluster_names_formats_and_a_save_that_nobody_waits_for(petrel, run, bucket):
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    petrel("""
        import autopatch, pathlib, pytest, torch
        import torch.distributed.checkpoint as dcp
        from torch.distributed.checkpoint import format_utils

        state = {"a": torch.arange(3_000_000.0), "b": torch.ones(2, 2)}

        def check(**where):
            target = {name: torch.zeros_like(value) for name, value in state.items()}
            dcp.load(target, **where)
            assert all(torch.equal(target[name], state[name]) for name in state)

        for root in (f"lab:{ROOT}/named", f"petrel{ROOT[2:]}/alias", pathlib.Path(ROOT, "path")):
            dcp.save({"old": torch.zeros(1)}, checkpoint_id=root)
            dcp.async_save(state, checkpoint_id=root).result()
            check(checkpoint_id=root)
        writer = dcp.FileSystemWriter(f"lab:{ROOT}/threads", single_file_per_rank=False, thread_count=2)
        dcp.save(state, storage_writer=writer)
        check(storage_reader=dcp.FileSystemReader(f"lab:{ROOT}/threads"))
        dcp.save(state, storage_writer=dcp.HuggingFaceStorageWriter(f"lab:{ROOT}/hf"))
        check(storage_reader=dcp.HuggingFaceStorageReader(f"lab:{ROOT}/hf"))

        format_utils.dcp_to_torch_save(f"lab:{ROOT}/named", f"lab:{ROOT}/merged.pt")
        format_utils.torch_save_to_dcp(f"lab:{ROOT}/merged.pt", f"lab:{ROOT}/split")
        check(checkpoint_id=f"{ROOT}/split")

        with pytest.raises(dcp.CheckpointException, match="already exists"):
            dcp.save(state, storage_writer=dcp.FileSystemWriter(f"{ROOT}/named", overwrite=False))
        with pytest.raises(dcp.CheckpointException):
            check(checkpoint_id=f"{ROOT}/absent")

        autopatch.disable()
        with pytest.raises(RuntimeError, match="Cannot detect which StorageReader"):
            check(checkpoint_id=f"lab:{ROOT}/named")
        autopatch.enable("petrel")
        dcp.async_save(state, checkpoint_id=f"{ROOT}/last")
    """)
    for name in ("named", "alias", "path", "split", "last"):
        assert bucket.files(f"{name}/") == [".metadata", "__0_0.distcp"]
    assert not list(run.cwd.iterdir())


def test_a_failed_save_raises_and_leaves_no_metadata(petrel, bucket, proxy):
    bucket.put("run/", b"")
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    code = """
        import torch, torch.distributed.checkpoint as dcp
        dcp.save({"a": torch.ones(2)}, checkpoint_id=ROOT + "/run")
    """
    failed = petrel(code, check=False)
    assert failed.returncode == 1 and "kept in" in failed.stderr
    assert bucket.files() == []
