"""What the workloads cannot show: cluster names, refusals, undoing, and the number of uploads."""

import re
from pathlib import Path

import pytest

from tests.features.petrel.test_fsspec import write_clusters
from tests.rigs import old_transformers
from tests.rigs.proxy import s3_error

REPOSITORY = Path(__file__).resolve().parents[3]
DENIED = s3_error(403, "AccessDenied")


def test_pandas_and_pyarrow_on_a_named_cluster_without_fsspec(petrel, run, bucket):
    write_clusters(run, bucket)
    petrel("""
        sys.modules["fsspec"] = None
        import autopatch, pandas as pd, pyarrow as pa, pyarrow.fs, pyarrow.parquet as pq, pytest

        frame = pd.DataFrame({"a": [1, 2]})
        for number, root in enumerate([ROOT, "my_lab:" + ROOT, ROOT.replace("s3:", "petrel:")]):
            frame.to_csv(f"{root}/{number}/a.csv", index=False)
            frame.to_parquet(f"{root}/{number}/a.parquet")
            assert pd.read_csv(f"{root}/{number}/a.csv").equals(pd.read_parquet(f"{root}/{number}/a.parquet"))
        for read in pd.read_csv, pd.read_parquet, pd.read_feather, pa.memory_map:
            with pytest.raises(FileNotFoundError):
                read(ROOT + "/missing")
        with pytest.raises(OSError, match="127.0.0.1:9"):
            pd.read_parquet(f"down:{ROOT}/0/a.parquet")
        for uri in ROOT.replace("//", "//id:hush@"), ROOT + "/a?endpoint_override=127.0.0.1:9":
            with pytest.raises(ValueError, match="written into an S3 URI") as caught:
                pq.read_table(uri)
            assert "hush" not in str(caught.value)
        with pytest.raises(OSError, match="writable"):
            pa.memory_map(ROOT + "/0/a.csv", "r+")

        writer = pa.ipc.new_file(ROOT + "/closed.arrow", pa.schema([]))
        writer.close()
        autopatch.disable()
        assert pa.fs.FileSystem.from_uri.__module__ == "pyarrow._fs"
        os._exit(0)  # so that only `close` can have uploaded it
    """)
    assert bucket.files() == [f"{n}/a.{kind}" for n in range(3) for kind in ("csv", "parquet")] + ["closed.arrow"]
    assert bucket.get("closed.arrow").endswith(b"ARROW1")
    assert not list(run.cwd.iterdir())


def test_a_refused_write_or_read_raises(petrel, proxy, bucket):
    bucket.put("old.png", b"")
    proxy.spoil("put get", DENIED, times=None)
    petrel("""
        import cv2, numpy as np, pandas as pd, pyarrow as pa, pyarrow.dataset as ds, pytest
        from PIL import Image

        frame, pixels = pd.DataFrame({"a": [1]}), np.zeros((2, 2), np.uint8)
        for action in (
            lambda: cv2.imread(ROOT + "/old.png"),
            lambda: cv2.imwrite(ROOT + "/a.png", pixels),
            lambda: Image.fromarray(pixels).save(ROOT + "/b.png"),
            lambda: pd.read_csv(ROOT + "/old.png"),
            lambda: frame.to_csv(ROOT + "/a.csv"),
            lambda: frame.to_parquet(ROOT + "/a.parquet"),
            lambda: ds.write_dataset(pa.table(frame), ROOT, format="ipc", existing_data_behavior="overwrite_or_ignore"),
            lambda: pa.ipc.new_file(ROOT + "/a.arrow", pa.schema([])).close(),
        ):
            with pytest.raises(PermissionError):
                action()
    """)
    assert bucket.files() == ["old.png"]


def test_opencv_without_the_feature_fails_in_silence(petrel, bucket):
    petrel("import cv2, numpy; assert not cv2.imwrite(ROOT + '/a.png', numpy.zeros((2, 2), 'u1'))", features=None)
    assert bucket.keys() == []


def test_events_reach_the_bucket_while_the_writer_is_open(petrel, proxy, bucket):
    petrel("""
        import boto3, time
        from tensorboard.summary import Writer

        writer = Writer(ROOT + "/board")
        for step in range(200):
            writer.add_scalar("loss", 1.0, step)
            writer.flush()
        writer.add_scalar("the-last", 1.0, 0)

        client, name = boto3.client("s3"), ROOT.removeprefix("s3://")

        def stored():
            keys = [each["Key"] for each in client.list_objects_v2(Bucket=name)["Contents"]]
            return b"".join(client.get_object(Bucket=name, Key=key)["Body"].read() for key in keys)

        while b"the-last" not in stored():
            time.sleep(0.2)
        os._exit(0)
    """, timeout=120)  # fmt: skip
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
    assert f"and {old_transformers.VERSION} |" in page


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
