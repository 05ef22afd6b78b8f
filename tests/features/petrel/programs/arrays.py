"""numpy's own ways to read and write a path."""

import os
import subprocess
import sys

import numpy as np

ROOT = os.environ["ROOT"]


def elsewhere(name):
    code = f"import sys; sys.stdout.buffer.write(open('{ROOT}/{name}', 'rb').read())"
    return list(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout[:3])


def check_text_tables():
    table = np.arange(6.0).reshape(3, 2)
    for name in ("table.txt", "table.txt.gz"):
        np.savetxt(f"{ROOT}/{name}", table)
        assert (np.loadtxt(f"{ROOT}/{name}") == table).all() and (np.genfromtxt(f"{ROOT}/{name}") == table).all()


def check_mapped_npy():
    array = np.lib.format.open_memmap(ROOT + "/array.npy", "w+", "int64", (100_000,))
    array[:] = np.arange(100_000)
    del array
    assert np.load(ROOT + "/array.npy", mmap_mode="r")[-1] == np.load(ROOT + "/array.npy")[-1] == 99_999


def write_through_maps():
    global left_open
    mapped = np.memmap(ROOT + "/map", mode="w+", shape=1_000_000)
    mapped[0] = 1
    assert np.fromfile(ROOT + "/map", "uint8", count=1) == [1]
    mapped.flush()
    assert elsewhere("map") == [1, 0, 0]
    mapped[1] = 2
    del mapped
    assert elsewhere("map") == [1, 2, 0]
    left_open = np.memmap(ROOT + "/map", mode="r+")
    left_open[2] = 3
