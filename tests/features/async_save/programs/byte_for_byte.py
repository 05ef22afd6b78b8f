"""Save in every way with the feature off and then on, and compare the files."""

import argparse
import collections
import filecmp
import os
import pathlib

import torch
from held import LARGE
from torch.utils.serialization import config

import autopatch


class Marked(torch.Tensor):
    pass


weight = torch.randn(LARGE)
state = {
    "small first": torch.ones(3),
    "weight": weight,
    "view": weight[7:99:3],
    "again": weight,
    "marked": torch.ones(2).as_subclass(Marked),
    "parameter": torch.nn.Parameter(torch.ones(2).bfloat16()),
    "sparse": torch.eye(3).to_sparse(),
    "empty": torch.ones(0),
    "meta": torch.ones(2, device="meta"),
    "plain": [argparse.Namespace(lr=0.1), collections.OrderedDict(a={1, 2}), b"x" * 100],
}


def save_all(folder):
    os.mkdir(folder)
    for name in ("a.pt", "no-suffix", "a.pth.tar", ".hidden.pt", "模型.pt"):
        torch.save(state, pathlib.Path(folder, name))
    torch.save(state["plain"], f"{folder}/small.pt", pickle_protocol=4)
    with config.patch({"save.storage_alignment": 4096, "save.compute_crc32": False}):
        torch.save(state, f"{folder}/aligned.pt")
    with torch.serialization.skip_data():
        torch.save(state["weight"], f"{folder}/hollow.pt")
    with open(f"{folder}/file.pt", "wb") as file:
        torch.save(state, file)


save_all("stock")
with autopatch.enabled("async-save"):
    save_all("ours")
    torch.save(weight, "legacy.pt", _use_new_zipfile_serialization=False)
assert torch.equal(torch.load("legacy.pt"), weight)
names = sorted(os.listdir("stock"))
assert sorted(os.listdir("ours")) == names
assert filecmp.cmpfiles("stock", "ours", names, shallow=False)[0] == names
assert {os.stat(f"{side}/a.pt").st_mode for side in ("stock", "ours")} == {os.stat("legacy.pt").st_mode}
