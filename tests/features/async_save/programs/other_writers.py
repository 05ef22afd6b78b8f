"""Make torch write each storage by the statements given as arguments, on a disk and in a bucket."""

import itertools
import os
import sys
import types

import torch
from held import LARGE, hold_writes

ROOT = os.environ["ROOT"]

go, real_save = hold_writes(60), torch.serialization._save


def save_through(way):
    def other_save(obj, writer, *args, **kwargs):
        def write_record(name, data, size):
            is_storage = hasattr(data, "data_ptr")
            exec(way, locals() | {"writer": writer}) if is_storage else writer.write_record(name, data, size)

        return real_save(obj, types.SimpleNamespace(write_record=write_record), *args, **kwargs)

    torch.serialization._save = other_save


for number, (way, folder) in enumerate(itertools.product(sys.argv[1:], (".", ROOT))):
    save_through(way)
    weight = torch.ones(LARGE)
    torch.save(weight, path := f"{folder}/{number}.pt")
    weight.zero_()
    go.set()
    print(torch.load(path).sum().item())
    go.clear()
