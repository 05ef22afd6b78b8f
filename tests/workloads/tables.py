"""Write and read tables in each format of pandas and pyarrow. Usage: tables.py ROOT"""
import hashlib
import os
import pathlib
import pickle
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.feather
import pyarrow.fs
import pyarrow.json
import pyarrow.orc
import pyarrow.parquet as pq

ROOT = sys.argv[1]
os.makedirs(ROOT, exist_ok=True)
frame = pd.DataFrame({"id": range(600), "score": [i / 8 for i in range(600)], "split": ["train", "test", "dev"] * 200})
table = pa.Table.from_pandas(frame)
digest = hashlib.sha256()


def check(loaded):
    rows = loaded.to_dict("records") if isinstance(loaded, pd.DataFrame) else loaded.to_pylist()
    rows = sorted((row["id"], row["score"], row["split"]) for row in rows)
    assert rows == list(frame.itertuples(index=False, name=None))
    digest.update(repr(rows).encode())


for suffix in ("", ".gz", ".bz2", ".xz", ".zip", ".tar"):
    frame.to_csv(f"{ROOT}/frame.csv{suffix}", index=False)
    check(pd.read_csv(f"{ROOT}/frame.csv{suffix}"))
frame[:100].to_csv(f"{ROOT}/grown.csv", index=False)
frame[100:].to_csv(f"{ROOT}/grown.csv", index=False, header=False, mode="a")
check(pd.concat(pd.read_csv(f"{ROOT}/grown.csv", chunksize=250)))
check(pd.read_csv(pathlib.Path(ROOT, "grown.csv"), memory_map=True))
check(pd.read_csv(f"{ROOT}/frame.csv.gz", engine="pyarrow"))
frame.to_json(f"{ROOT}/frame.jsonl", orient="records", lines=True)
check(pd.read_json(f"{ROOT}/frame.jsonl", lines=True))
for kind in ("pickle", "parquet", "feather", "json"):
    for path in (f"{ROOT}/frame.{kind}", pathlib.Path(ROOT, f"by-path.{kind}")):
        getattr(frame, f"to_{kind}")(path)
        check(getattr(pd, f"read_{kind}")(path))
frame.to_parquet(f"{ROOT}/by-split", partition_cols=["split"], basename_template="part-{i}.parquet")
check(pd.read_parquet(f"{ROOT}/by-split"))

pq.write_table(table, f"{ROOT}/table.parquet", row_group_size=100)
check(pq.read_table(f"{ROOT}/table.parquet", memory_map=True))
check(pq.ParquetFile(pathlib.Path(ROOT, "table.parquet")).read())
check(pq.read_table([f"{ROOT}/table.parquet"]))
assert pq.read_metadata(f"{ROOT}/table.parquet").num_row_groups == 6
pa.feather.write_feather(table, f"{ROOT}/table.feather")
check(pa.feather.read_table(f"{ROOT}/table.feather", memory_map=True))
pa.orc.write_table(table, f"{ROOT}/table.orc")
check(pa.orc.read_table(f"{ROOT}/table.orc"))
check(pa.orc.ORCFile(f"{ROOT}/table.orc").read())

with pa.ipc.new_file(f"{ROOT}/file.arrow", table.schema) as writer:
    writer.write_table(table)
check(pa.ipc.open_file(f"{ROOT}/file.arrow").read_all())
with pa.OSFile(f"{ROOT}/stream.arrow", "wb") as sink, pa.ipc.new_stream(sink, table.schema) as writer:
    writer.write_table(table)
for source in (f"{ROOT}/stream.arrow", pa.memory_map(f"{ROOT}/stream.arrow"), pa.OSFile(f"{ROOT}/stream.arrow")):
    check(pa.ipc.open_stream(source).read_all())

pa.csv.write_csv(table, f"{ROOT}/table.csv")
check(pa.csv.open_csv(f"{ROOT}/table.csv").read_all())
with pa.csv.CSVWriter(f"{ROOT}/batches.csv", table.schema) as writer:
    writer.write_table(table)
check(pa.csv.read_csv(f"{ROOT}/batches.csv"))
with pa.output_stream(f"{ROOT}/table.csv.gz") as sink:
    pa.csv.write_csv(table, sink)
check(pa.csv.read_csv(f"{ROOT}/table.csv.gz"))
check(pd.read_csv(f"{ROOT}/table.csv.gz"))
check(pa.json.read_json(f"{ROOT}/frame.jsonl"))

for _ in range(2):
    written = []
    ds.write_dataset(
        table, f"{ROOT}/hive", format="parquet", partitioning=["split"], partitioning_flavor="hive",
        existing_data_behavior="delete_matching", file_visitor=written.append,
    )
dataset = pickle.loads(pickle.dumps(ds.dataset(f"{ROOT}/hive", partitioning="hive")))
check(dataset.to_table())
assert dataset.count_rows(filter=ds.field("split") == "dev") == 200
for file in written:
    file.metadata.set_file_path("/".join(file.path.split("/")[-2:]))
pq.write_metadata(pq.read_schema(written[0].path), f"{ROOT}/hive/_metadata", [file.metadata for file in written])
check(ds.parquet_dataset(f"{ROOT}/hive/_metadata", partitioning="hive").to_table())

fs, path = pa.fs.FileSystem.from_uri(ROOT)
fs.copy_file(f"{path}/table.parquet", f"{path}/copy.parquet")
fs.move(f"{path}/copy.parquet", f"{path}/moved.parquet")
check(pq.read_table(f"{path}/moved.parquet", filesystem=fs))
fs.delete_file(f"{path}/moved.parquet")
assert fs.get_file_info(f"{path}/moved.parquet").type == pa.fs.FileType.NotFound
names = sorted(info.base_name for info in fs.get_file_info(pa.fs.FileSelector(path, recursive=True)))
digest.update(repr(names).encode())
print("RESULT", digest.hexdigest()[:16])
