"""Which loads of a large checkpoint map the cached file."""

import os
import zipfile

import torch

ROOT = os.environ["ROOT"]


def is_mapped(name, **options):
    weight = torch.load(f"{ROOT}/{name}", **options)
    assert torch.equal(weight, original)
    weight.zero_()
    return "/objects/" in open("/proc/self/maps").read()


original = torch.rand(9_000_000)
torch.save(original, ROOT + "/plain.pt")
torch.save(original, ROOT + "/legacy.pt", _use_new_zipfile_serialization=False)
with zipfile.ZipFile(ROOT + "/plain.pt") as plain:
    with zipfile.ZipFile(ROOT + "/packed.pt", "w", zipfile.ZIP_DEFLATED, compresslevel=0) as packed:
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))
assert is_mapped("plain.pt") and is_mapped("plain.pt")
assert not (is_mapped("plain.pt", mmap=False) or is_mapped("legacy.pt") or is_mapped("packed.pt"))
