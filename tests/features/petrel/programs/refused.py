"""Reads and writes in a bucket that refuses them."""

import os

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from PIL import Image

ROOT = os.environ["ROOT"]
frame, pixels = pd.DataFrame({"a": [1]}), np.zeros((2, 2), np.uint8)


def check_opencv_read():
    with pytest.raises(PermissionError):
        cv2.imread(ROOT + "/old.png")


def check_opencv_write():
    with pytest.raises(PermissionError):
        cv2.imwrite(ROOT + "/a.png", pixels)


def check_pillow_write():
    with pytest.raises(PermissionError):
        Image.fromarray(pixels).save(ROOT + "/b.png")


def check_pandas_read():
    with pytest.raises(PermissionError):
        pd.read_csv(ROOT + "/old.png")


def check_csv_write():
    with pytest.raises(PermissionError):
        frame.to_csv(ROOT + "/a.csv")


def check_parquet_write():
    with pytest.raises(PermissionError):
        frame.to_parquet(ROOT + "/a.parquet")


def check_dataset_write():
    with pytest.raises(PermissionError):
        ds.write_dataset(pa.table(frame), ROOT, format="ipc", existing_data_behavior="overwrite_or_ignore")


def check_arrow_write():
    with pytest.raises(PermissionError):
        pa.ipc.new_file(ROOT + "/a.arrow", pa.schema([])).close()
