"""Each vendor's variables lead to the bucket, and the AWS variables to nothing."""

import glob
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import fsspec
import pytest

BUCKET = os.environ["ROOT"].removeprefix("s3://")


def use_files():
    for scheme in ("obs", "oss", "cos", "gs", "r2"):
        os.makedirs(folder := f"{scheme}://{BUCKET}/{scheme}")
        Path(folder, "part").write_text("one")
        os.replace(f"{folder}/part", f"{folder}/a")
        with open(f"{folder}/a", "a") as file:
            file.write("two")
        assert glob.glob(f"{folder}/*") == [f"{folder}/a"]
    shutil.copy(f"obs://{BUCKET}/obs/a", "mapped/copy")
    subprocess.run(["cp", f"gs://{BUCKET}/gs/a", f"r2://{BUCKET}/r2/cp"], check=True)
    os.chdir(f"cos://{BUCKET}/cos")
    assert os.listdir() == ["a"]
    with open("here", "w") as file:
        file.write("onetwo")


def use_fsspec():
    for prefix in ("gs", "obs", "lab:oss"):
        with fsspec.open(url := f"{prefix}://{BUCKET}/a", "w") as file:
            file.write(prefix)
        system = pickle.loads(pickle.dumps(fsspec.core.url_to_fs(url)[0]))
        assert system.ls(BUCKET) == [url] and system.cat(f"{BUCKET}/a") == prefix.encode()
    assert fsspec.filesystem("r2").glob(f"{BUCKET}/*") == [f"r2://{BUCKET}/a"]
    assert fsspec.open(f"simplecache::cos://{BUCKET}/a").open().read() == b"lab:oss"
    with pytest.raises(ValueError, match=r"put them under \[r2\]"):
        fsspec.filesystem("r2", key="other")


def share_with_gcsfs():
    """That is a toy, and `gs://` has no cluster at first."""
    import gcsfs

    assert type(fsspec.filesystem("gs")) is gcsfs.GCSFileSystem and not os.path.exists("gs://bucket/a")
    with pytest.raises(FileNotFoundError, match="on the local disk .*set GS_ACCESS_KEY_ID"):
        open("gs://bucket/a").close()
    os.environ["GS_ACCESS_KEY_ID"] = os.environ["R2_ACCESS_KEY_ID"]
    assert fsspec.filesystem("gs").isdir(BUCKET) and os.path.isdir(f"gs://{BUCKET}")
    assert type(fsspec.core.url_to_fs(f"gs://{BUCKET}", token="anon")[0]) is gcsfs.GCSFileSystem


def use_tables():
    import datasets
    import pandas as pd
    import pyarrow.dataset
    import pyarrow.fs
    from tensorboard.compat.tensorflow_stub.io import gfile

    frame = pd.DataFrame({"n": [1, 2]})
    for scheme in ("gs", "obs"):
        frame.to_csv(f"{(root := f'{scheme}://{BUCKET}/{scheme}')}/a.csv", index=False)
        frame.to_parquet(f"{root}/set/a.parquet")
        assert pd.read_csv(f"{root}/a.csv").equals(frame) and pd.read_parquet(f"{root}/set").equals(frame)
        assert pyarrow.dataset.dataset(f"{root}/set").count_rows() == 2
        assert pyarrow.fs.FileSystem.from_uri(root)[0].get_file_info(f"{BUCKET}/{scheme}/a.csv").size == 6
        datasets.load_dataset("csv", data_files=f"{root}/*.csv", split="train").save_to_disk(f"{root}/saved")
        assert list(datasets.load_from_disk(f"{root}/saved")["n"]) == [1, 2]
        assert gfile.exists(f"{root}/a.csv")
