"""What the workloads cannot show: cluster names, refusals, undoing, and the number of uploads."""

import re
from pathlib import Path

import pytest

from tests.features.petrel.test_fsspec import write_clusters
from tests.rigs.cases import Program
from tests.rigs.proxy import s3_error

PROGRAMS = Path(__file__).with_name("programs")
TABLES = Program(__file__, "programs/pandas_and_pyarrow.py")
REFUSED = Program(__file__, "programs/refused.py")
REPOSITORY = Path(__file__).resolve().parents[3]
DENIED = s3_error(403, "AccessDenied")


@pytest.fixture(autouse=True)
def strictly(run):
    """Were a patch to fail, pyarrow's own client would look for the bucket at AWS."""
    run.env["AUTOPATCH_STRICT"] = "1"


@pytest.mark.warm
def test_pandas_and_pyarrow_on_a_named_cluster_without_fsspec(petrel, run, bucket):
    write_clusters(run, bucket)
    petrel(TABLES.write_with_every_spelling)
    petrel(TABLES.close_a_writer_and_disable)
    assert bucket.files() == [f"{n}/a.{kind}" for n in range(3) for kind in ("csv", "parquet")] + ["closed.arrow"]
    assert bucket.get("closed.arrow").endswith(b"ARROW1")
    assert not list(run.cwd.iterdir())


@pytest.mark.warm
@pytest.mark.parametrize("case", TABLES.checks, ids=str)
def test_the_errors_of_pandas_and_pyarrow(petrel, run, bucket, case):
    write_clusters(run, bucket)
    bucket.put("0/a.csv", b"a\n1\n")
    petrel(case)
    assert bucket.files() == ["0/a.csv"]
    assert not list(run.cwd.iterdir())


@pytest.mark.warm
@pytest.mark.parametrize("case", REFUSED.checks, ids=str)
def test_a_refused_write_or_read_raises(petrel, proxy, bucket, case):
    bucket.put("old.png", b"")
    proxy.spoil("put get", DENIED, times=None)
    petrel(case)
    assert bucket.files() == ["old.png"]


def test_opencv_without_the_feature_fails_in_silence(petrel, bucket):
    petrel("import cv2, numpy; assert not cv2.imwrite(ROOT + '/a.png', numpy.zeros((2, 2), 'u1'))", features=None)
    assert bucket.keys() == []


@pytest.mark.slow
def test_events_reach_the_bucket_while_the_writer_is_open(petrel, proxy, bucket):
    petrel(PROGRAMS / "tensorboard_events.py", timeout=120)
    (name,) = bucket.files()
    assert bucket.get(name).count(b"loss") == 200
    assert len(proxy.of_kind("put")) < 20


@pytest.mark.slow
def test_lightning_raises_when_a_checkpoint_is_refused(petrel, proxy, run):
    proxy.spoil("put", DENIED, times=None)
    petrel("""
        import pytest
        from lightning_fabric.plugins import TorchCheckpointIO

        with pytest.raises(PermissionError, match="spool"):
            TorchCheckpointIO().save_checkpoint({"step": 7}, ROOT + "/last.ckpt")
    """)
    assert len(list(run.cache.glob("*/spool/*/data"))) == 1


def test_the_table_of_libraries_has_the_pinned_versions():
    requirements = (REPOSITORY / "tests/requirements.txt").read_text()
    pins = dict(re.findall(r"^([\w-]+)==([\w.]+)", requirements, re.MULTILINE))
    page = (REPOSITORY / "docs/libraries.md").read_text()
    rows = re.findall(r"^\|[^|]+\| `([\w-]+)` (\d[\w.]*)", page, re.MULTILINE)

    assert len(rows) > 15
    assert rows == [(name, pins.get(name)) for name, _ in rows]


def test_a_file_system_can_be_unpickled_before_pyarrow_is_imported(petrel, bucket):
    dump = "import pickle, pyarrow.fs; print(pickle.dumps(pyarrow.fs.FileSystem.from_uri(ROOT)[0]))"
    petrel(f"import pickle; pickle.loads({petrel(dump).stdout.strip()}).create_dir(ROOT + '/made')")
    assert bucket.keys() == ["made/"]


@pytest.mark.slow
def test_a_process_that_ends_right_after_reading_parquet_does_not_abort(petrel, bucket):
    """Without the wait for pyarrow's threads, about one such process in five dies of SIGABRT."""
    petrel("""
        import pandas, pyarrow as pa, pyarrow.dataset, pyarrow.parquet as pq

        with open(ROOT + "/a.parquet", "wb") as file:
            pq.write_table(pa.table({"a": list(range(100_000))}), file, row_group_size=5000)
        for _ in range(12):
            if not os.fork():
                sys.exit(pq.read_table(ROOT + "/a.parquet").num_rows != 100_000)
            assert os.wait()[1] == 0
    """)
