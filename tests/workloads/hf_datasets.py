"""Export, load, save and map a dataset. Usage: hf_datasets.py ROOT"""
import hashlib
import os
import pathlib
import pickle
import sys

os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1")  # older versions heed only the second

from datasets import Dataset, DatasetDict, load_dataset, load_from_disk

ROOT = sys.argv[1]
os.makedirs(f"{ROOT}/raw", exist_ok=True)
rows = [{"id": i, "text": f"line {i * i}"} for i in range(300)]
dataset = Dataset.from_list(rows)
digest = hashlib.sha256()


def check(loaded, expected=rows):
    assert list(loaded) == expected
    digest.update(repr(list(loaded)).encode())


for kind in ("parquet", "json", "csv"):
    for index in range(2):
        getattr(dataset.shard(2, index, contiguous=True), f"to_{kind}")(f"{ROOT}/raw/part-{index}.{kind}")
    check(load_dataset(kind, data_files=f"{ROOT}/raw/*.{kind}", split="train"))
    check(load_dataset(kind, data_files={"dev": f"{ROOT}/raw/*.{kind}"}, split="dev", streaming=True))
dataset.to_json(f"{ROOT}/raw/all.jsonl.gz")
check(load_dataset("json", data_files=str(pathlib.Path(ROOT, "raw/all.jsonl.gz")), split="train"))
os.makedirs(f"{ROOT}/folder")
dataset.to_parquet(f"{ROOT}/folder/train.parquet")
check(load_dataset(f"{ROOT}/folder", split="train"))
check(load_dataset("parquet", data_dir=f"{ROOT}/folder", split="train"))

# A file that has changed must not come from the cache of datasets.
for count in (5, 7):
    dataset.select(range(count)).to_json(f"{ROOT}/raw/changing.jsonl")
    check(load_dataset("json", data_files=f"{ROOT}/raw/changing.jsonl", split="train"), rows[:count])

DatasetDict(train=dataset, test=dataset.select(range(10))).save_to_disk(f"{ROOT}/saved", num_shards={"train": 3, "test": 1})
saved = load_from_disk(f"{ROOT}/saved")
check(pickle.loads(pickle.dumps(saved["train"])))
check(Dataset.load_from_disk(str(pathlib.Path(ROOT, "saved/test"))), rows[:10])
try:
    saved["train"].save_to_disk(f"{ROOT}/saved/train")
except PermissionError:
    pass
else:
    sys.exit("a dataset overwrote itself")

calls = []
for _ in range(2):
    mapped = saved["train"].map(lambda row: calls.append(1) or {"id": -row["id"]}, new_fingerprint="negated")
    check(mapped, [row | {"id": -row["id"]} for row in rows])
assert len(calls) == len(rows), "the second map was to come from the file that the first one left"
print("RESULT", digest.hexdigest()[:16])
