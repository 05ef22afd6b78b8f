"""pandas and pyarrow on a machine without fsspec."""

import os
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import autopatch

# The libraries look for it only when they meet a location.
assert "fsspec" not in sys.modules
sys.modules["fsspec"] = None

ROOT = os.environ["ROOT"]
frame = pd.DataFrame({"a": [1, 2]})


def write_with_every_spelling():
    for number, root in enumerate([ROOT, "my_lab:" + ROOT, ROOT.replace("s3:", "petrel:")]):
        frame.to_csv(f"{root}/{number}/a.csv", index=False)
        frame.to_parquet(f"{root}/{number}/a.parquet")
        assert pd.read_csv(f"{root}/{number}/a.csv").equals(pd.read_parquet(f"{root}/{number}/a.parquet"))


def check_a_missing_file():
    for read in pd.read_csv, pd.read_parquet, pd.read_feather, pa.memory_map:
        with pytest.raises(FileNotFoundError):
            read(ROOT + "/missing")


def check_a_cluster_that_is_down():
    with pytest.raises(OSError, match="127.0.0.1:9"):
        pd.read_parquet(f"down:{ROOT}/0/a.parquet")


def check_options_in_a_uri():
    for uri in ROOT.replace("//", "//id:hush@"), ROOT + "/a?endpoint_override=127.0.0.1:9":
        with pytest.raises(ValueError, match="written into an S3 URI") as caught:
            pq.read_table(uri)
        assert "hush" not in str(caught.value)


def check_a_writable_map():
    with pytest.raises(OSError, match="writable"):
        pa.memory_map(ROOT + "/0/a.csv", "r+")


def close_a_writer_and_disable():
    writer = pa.ipc.new_file(ROOT + "/closed.arrow", pa.schema([]))
    writer.close()
    autopatch.disable()
    assert pa.fs.FileSystem.from_uri.__module__ == "pyarrow._fs"
    os._exit(0)  # so that only `close` can have uploaded it
