"""Libraries that have clients of their own for some vendors' schemes. The AWS variables lead to nothing."""

import os

import duckdb
import polars as pl
import pytest

BUCKET = os.environ["ROOT"].removeprefix("s3://")
FRAME = pl.DataFrame({"n": [1, 2]})


def use_frames():
    for scheme in ("gs", "r2", "obs"):
        FRAME.write_parquet(f"{(root := f'{scheme}://{BUCKET}/{scheme}')}/a.parquet")
        duckdb.sql(f"copy (from '{root}/a.parquet') to '{root}/b.parquet'")
        with pytest.raises(duckdb.Error, match="half"):
            duckdb.sql(f"copy (select error('half')) to '{root}/b.parquet'")
        assert duckdb.execute("select sum(n) from read_parquet(?)", [f"{root}/*.parquet"]).fetchall() == [(6,)]
        assert pl.scan_parquet(f"{root}/b.parquet").collect().equals(FRAME)
        assert pl.scan_parquet(f"{root}/*.parquet").collect().height == 4
    with pytest.raises(ValueError, match=r"put them under \[obs\]"):
        pl.read_parquet(f"obs://{BUCKET}/obs/a.parquet", storage_options={"aws_region": "other"})


def use_loggers():
    import mlflow
    from tensorboardX import SummaryWriter

    with SummaryWriter(f"gs://{BUCKET}/events") as writer:
        writer.add_scalar("loss", 1)
    mlflow.set_tracking_uri(f"gs://{BUCKET}/mlruns")
    with mlflow.start_run():
        mlflow.log_text("text", "note.txt")


def query_with_options():
    with pytest.raises(OSError, match="lazy sinks with storage_class"):
        FRAME.lazy().sink_parquet(f"s3://{BUCKET}/b.parquet", lazy=True)
    FRAME.write_parquet(f"s3://{BUCKET}/a.parquet")
    assert pl.scan_parquet(f"s3://{BUCKET}/a.parquet").collect().equals(FRAME)
