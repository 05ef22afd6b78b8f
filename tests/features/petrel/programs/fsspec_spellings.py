"""Write and list through fsspec with each spelling of a location."""

import os
import pathlib
import pickle

import fsspec
import pytest

ROOT = os.environ["ROOT"]
RECURSES_FROM_THE_TOP = tuple(map(int, fsspec.__version__.split(".")[:2])) >= (2023, 9)

spellings = [ROOT, ROOT.replace("s3:", "petrel:"), "my_lab:" + ROOT, pathlib.Path(ROOT), os.path.abspath(ROOT)]
for number, root in enumerate(spellings):
    with fsspec.open(f"{root}/{number}/a.txt", "w") as file:
        file.write("text")
    fs, path = fsspec.core.url_to_fs(f"{root}/{number}")
    fs = pickle.loads(pickle.dumps(fs))
    for (name,) in (
        fs.ls(path),
        fs.glob(path + "/*.txt"),
        fs.glob(path + "/**/a.*" if RECURSES_FROM_THE_TOP else path + "/a.*"),
        fs.find(path),
    ):
        assert open(name).read() == "text"
bare = ROOT.removeprefix("s3://") + "/0/a.txt"
assert fsspec.filesystem("s3").cat(bare) == b"text"
with pytest.raises(OSError, match="127.0.0.1:9"):
    fsspec.core.url_to_fs("down:" + ROOT)[0].exists(bare)
assert fsspec.core.split_protocol("https://127.0.0.1/s3:/a")[0] == "https"
