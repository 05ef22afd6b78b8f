"""polars and DuckDB. Each check prints the same on a disk and in a bucket."""

import os
import pickle
import shutil
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import pytest

ROOT = os.environ["ROOT"]
FRAME = pl.DataFrame({"part": [1, 1, 2], "text": ["a", "b", "s3:/bucket/a.csv"]})


def show(frame):
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    print(str(sorted(frame.rows())).replace(ROOT, "ROOT"), frame.columns)


def check_polars_files():
    for kind in "parquet", "csv", "ipc", "ndjson", "json", "avro", "ipc_stream":
        for name in f"{ROOT}/a.{kind}", Path(ROOT, f"b c.{kind}"):
            getattr(FRAME, f"write_{kind}")(name)
            show(getattr(pl, f"read_{kind}")(name))
            if hasattr(pl, f"scan_{kind}"):
                getattr(getattr(pl, f"scan_{kind}")(source=name).head(2), f"sink_{kind}")(Path(ROOT, f"sunk.{kind}"))
                show(getattr(pl, f"read_{kind}")(f"{ROOT}/sunk.{kind}"))
    print(pl.read_parquet_schema(Path(ROOT, "a.parquet")), FRAME.write_csv())
    with pytest.raises(FileNotFoundError, match="absent.csv"):
        pl.read_csv(ROOT + "/absent.csv")
    with pytest.raises(OSError, match="absent.parquet"):
        pl.scan_parquet(Path(ROOT, "absent.parquet")).collect()


def check_polars_patterns_and_partitions():
    os.makedirs(ROOT + "/hive")
    FRAME.write_parquet(file=Path(ROOT, "hive"), partition_by="part")
    FRAME.lazy().sink_parquet(pl.PartitionBy(Path(ROOT, "sunk"), key="part"), mkdir=True)
    pl.collect_all([FRAME.lazy().sink_csv(Path(ROOT, f"{name}.csv"), lazy=True) for name in "ab"])
    for load in pl.read_parquet, pl.scan_parquet:
        show(load(Path(ROOT, "hive")))
        show(load(ROOT + "/sunk/**/*.parquet", hive_partitioning=True))
    with tempfile.NamedTemporaryFile(suffix=".csv") as local:
        FRAME.write_csv(local.name)
        for load in pl.read_csv, pl.scan_csv:
            show(load(Path(ROOT, "*.csv"), include_file_paths="path"))
            show(load([ROOT + "/a.csv", local.name]))
        query = pl.scan_csv([ROOT + "/a.csv", local.name])
        FRAME.head(1).write_csv(ROOT + "/a.csv")
        show(query)


def check_links_and_a_working_directory():
    os.makedirs(ROOT + "/tables")
    os.chdir(ROOT)
    FRAME.write_csv("tables/a.csv")
    os.symlink("a.csv", "tables/latest.csv")
    os.symlink("tables", "linked")
    for name in "tables/latest.csv", "tables/*.csv", "linked/a*.csv":
        show(pl.read_csv(name))
        show(pl.scan_csv(name))
        print(duckdb.connect(":memory:").sql(f"from '{name}'").fetchall())
    duckdb.sql("create table t as select 1; copy (from 't') to 'b.csv'")
    os.remove("linked")


def check_duckdb_sql():
    database = duckdb.connect()
    database.sql("create table t as from (values (1, 'a'), (2, 's3:/bucket/a.csv')) as v(part, text)")
    for folder, execute in (ROOT, database.execute), (Path(ROOT), database.cursor().sql):
        for kind in "parquet", "csv", "json":
            execute(f"COPY (from t) TO '{folder}/it''s.{kind}'")
            print(execute(f"from '{folder}/it''s.{kind}' where text = 's3:/bucket/a.csv'").fetchall())
            print(execute(f"from read_{kind}(['{folder}/*.{kind}', '{folder}/it''s.{kind}'])").fetchall())
    database.execute(f"copy t to '{ROOT}/hive' (format parquet, partition_by part)")
    database.execute(f"copy (from t limit 1) to '{ROOT}/hive' (format parquet, partition_by part, overwrite)")
    database.execute(f"copy t to '{ROOT}/[1].csv'")
    name = Path(ROOT, "[1].csv")
    print(database.sql(f"""select 'a.csv', count(*) from "{name}" a, '{name}' b group by all""").fetchall())
    print(database.execute("from read_parquet(?) order by all", [ROOT + "/hive/**/*.parquet"]).fetchall())
    with pytest.raises(duckdb.Error, match="oops"):
        database.execute(f"copy (select if(range < 9000, range, error('oops')) from range(9001)) to '{ROOT}/it''s.csv'")
    print(duckdb.sql(f"from '{ROOT}/it''s.csv'").fetchall())
    with pytest.raises(duckdb.IOException, match="absent.csv"):
        database.sql(f"from '{ROOT}/absent.csv'")


def check_duckdb_functions():
    rows = duckdb.sql("from (values (1, 'a'), (2, 'b')) as v(part, text)")
    rows.write_parquet(str(Path(ROOT, "a.parquet")))
    rows.to_csv(ROOT + "/a.csv")
    rows.to_parquet(ROOT + "/hive", partition_by=["part"])
    with pytest.raises(duckdb.IOException, match="not empty"):
        rows.to_parquet(ROOT + "/hive", partition_by=["part"])
    for database in duckdb, duckdb.connect():
        print(database.read_csv(Path(ROOT, "a.csv")).fetchall(), database.read_parquet(ROOT + "/a.parquet").fetchall())
        print(database.from_parquet(str(Path(ROOT, "hive/*/*.parquet"))).order("all").fetchall())
    with tempfile.TemporaryDirectory() as folder:
        duckdb.connect(folder + "/a.db").execute("create table t as select 7").close()
        shutil.copy(folder + "/a.db", ROOT)
    print(duckdb.connect(ROOT + "/a.db", read_only=True).sql("from t").fetchall())


def check_duckdb_without_locations():
    """It finds tables among the program's variables."""
    local = FRAME.head(1)  # noqa: F841
    for run in duckdb.sql, duckdb.execute, duckdb.connect().execute:
        print(run(query="select count(*) from local, FRAME").fetchall())
    print(duckdb.connect(config={"enable_external_access": False}).execute("select ?", [1]).fetchall())


def use_other_spellings():
    """`data` is a mapped folder."""
    for number, folder in enumerate(
        ["my_lab:" + ROOT, Path("my_lab:" + ROOT), ROOT.replace("s3", "petrel", 1), "data"]
    ):
        FRAME.write_parquet(f"{folder}/{number}.parquet")
        query = pl.scan_parquet(f"{folder}/{number}.parquet")
        assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in pickle.dumps(query)
        assert query.collect().equals(pl.read_parquet(f"{folder}/{number}.parquet"))
        duckdb.sql(f"copy (from '{folder}/{number}.parquet') to '{folder}/{number}.csv'")
        assert duckdb.read_csv(f"{folder}/{number}.csv").fetchall() == FRAME.rows()
    with pytest.raises(OSError, match="127.0.0.1:9"):
        pl.read_csv(f"down:{ROOT}/0.csv")
    with pytest.raises(duckdb.Error, match="127.0.0.1:9"):
        duckdb.sql(f"from 'down:{ROOT}/*.csv'")
    with pytest.raises(OSError, match="read_only=True"):
        duckdb.connect(ROOT + "/a.db")
    with pytest.raises(OSError, match="databases to attach"):
        duckdb.sql("attach if not exists 'data/a.db' as other")


def use_own_options(endpoint):
    """Nothing answers at the configured endpoint."""
    options = {"aws_endpoint_url": endpoint, "aws_region": "us-east-1", "aws_allow_http": "true"}
    options |= {name.lower(): os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    FRAME.write_parquet(ROOT + "/a.parquet", storage_options=options)
    assert pl.read_parquet(Path(ROOT, "a.parquet"), storage_options=options).equals(FRAME)
    with pytest.raises(ValueError, match="aws_endpoint_url.*'lab'"):
        pl.scan_parquet(f"lab:{ROOT}/a.parquet", storage_options=options)


def read_one_column():
    assert pl.scan_parquet(Path(ROOT, "wide.parquet")).select(pl.col("small").sum()).collect().item() == 2**20
    assert duckdb.sql(f"select sum(small) from '{ROOT}/wide.parquet'").fetchall() == [(2**20,)]


def choose_own_server():
    """Without httpfs, which is not installed, nothing is left to serve `s3://`."""
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    database.sql(f"copy (select 1) to '{ROOT}/a.csv'")
    for statement in "set s3_endpoint = '127.0.0.1:9'", f"from '{ROOT}/a.csv'", f"copy (select 1) to '{ROOT}/b.csv'":
        with pytest.raises(duckdb.Error, match="httpfs"):
            database.sql(statement)


def write_what_is_refused():
    with pytest.raises(PermissionError, match="kept in"):
        FRAME.write_csv(ROOT + "/a.csv")
    with pytest.raises(duckdb.Error, match="kept in"):
        duckdb.sql(f"copy (select 1) to '{ROOT}/b.csv'")
