import ctypes
import errno
import gc
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faiss
import h5py
import lmdb
import numpy as np
import pandas as pd
import pytest
import tables

ROOT = os.environ["ROOT"]
H5, LMDB = f"{ROOT}/a.h5", f"{ROOT}/db"
KEPT = []
TERABYTE = 10**12


def show_error(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except Exception as error:
        print(type(error).__name__)
    else:
        raise AssertionError("no error")


def in_children(function, count=1):
    children = [multiprocessing.get_context("fork").Process(target=function, args=(n,)) for n in range(count)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    return [child.exitcode for child in children]


def use_h5py():
    os.makedirs(ROOT, exist_ok=True)
    for mode in ("r", "r+"):
        show_error(h5py.File, H5, mode)
    with h5py.File(Path(H5), "w-", libver="latest") as file:
        file["x"] = np.arange(6)
        with h5py.File(H5, "r+") as second:
            second["y"] = second["x"][:] * 2
        print(file["y"][:], os.path.exists(H5), Path(file.filename) == Path(H5))
        show_error(h5py.File, H5, "w")
    show_error(h5py.File, H5, "x")
    with h5py.File(name=H5, mode="a") as file:
        file.attrs["epoch"] = 3
    os.rename(H5, other := f"{ROOT}/é b.h5")
    with h5py.File(other, "r", libver="latest", swmr=True) as file:
        print(list(file), file.attrs["epoch"], file["x"].file.filename == other, file.mode, h5py.is_hdf5(other))
        show_error(file.__getitem__, "absent/x")

    with h5py.File(H5, "a", track_order=True) as file:
        file["x"] = [-1]
        file["outside"] = h5py.ExternalLink("é b.h5", "/")
        file["alias"] = h5py.SoftLink("/outside/x")
        file.flush()
        shutil.copy(H5, f"{ROOT}/backup.h5")
    with h5py.File(f"{ROOT}/backup.h5", driver="core") as file:
        print(list(file), file["outside/x"][:], file.get("alias")[:], file["x"][:])
    h5py.File(H5, "w", driver="core", backing_store=False).close()
    with tempfile.NamedTemporaryFile(dir=ROOT) as temporary:
        with h5py.File(temporary.name, "w") as file:
            file["z"] = [7]
        print(h5py.File(temporary.name)["z"][:], list(h5py.File(H5)), h5py.is_hdf5(f"{ROOT}/absent"))


def follow_external_links():
    os.makedirs(ROOT, exist_ok=True)
    with h5py.File(f"{ROOT}/part.h5", "w") as file:
        file["g/x"] = [1, 2]
    with h5py.File(H5, "w") as file:
        file["p"], file["gone"] = h5py.ExternalLink("part.h5", "/"), h5py.ExternalLink("absent.h5", "/")
    with h5py.File(H5) as file, h5py.File(f"{ROOT}/merged.h5", "w") as merged:
        print([name in file for name in ("p", "p/g/x", "p/y", "p/y/z", "gone")], file.get("gone"))
        print(file.get("p/g/x", getclass=True), file.get("p", getclass=True), file.get("p/g", None, True, True))
        file.copy("p/g", merged, expand_external=True)
        print(merged["g/x"][:])
        if "://" in ROOT:
            with pytest.raises(OSError, match="expand_external"):
                file.copy("/", merged, "all", expand_external=True)


def keep_open_by_a_dataset(number):
    file = h5py.File(f"{ROOT}/{number}.h5", "w")
    dataset = file.create_dataset("x", (1,), "i4")
    dataset[:] = number


def hand_over_dropped_files():
    os.makedirs(ROOT, exist_ok=True)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.map(keep_open_by_a_dataset, range(2))
    keep_open_by_a_dataset(2)
    subprocess.run([sys.executable, "-c", f"import os; print(sorted(os.listdir({ROOT!r})))"], check=True)


def use_pandas():
    os.makedirs(ROOT, exist_ok=True)
    frame = pd.DataFrame({"a": [1, 2]})
    show_error(pd.read_hdf, H5)
    show_error(tables.open_file, H5)
    frame.to_hdf(H5, key="t", format="table")
    frame.to_hdf(Path(H5), key="t", append=True)
    with pd.HDFStore(H5) as store:
        store["u"] = frame * 3
        print(store.keys(), store.filename == H5)
    print(pd.read_hdf(Path(H5), "t", where="index > 0"), pd.read_hdf(H5, "u"), tables.is_hdf5_file(H5))
    frame.to_hdf(H5, key="only", mode="w")
    print(pd.read_hdf(H5))


def use_lmdb():
    os.makedirs(ROOT, exist_ok=True)
    show_error(lmdb.open, LMDB, readonly=True)
    show_error(lmdb.open, LMDB, create=False)
    with lmdb.open(LMDB, TERABYTE) as environment:
        with environment.begin(write=True) as transaction:
            transaction.put(b"k", b"v" * 10000)
        print(isinstance(environment, lmdb.Environment), environment.path() == LMDB, sorted(os.listdir(LMDB)))
        os.mkdir(f"{ROOT}/copy")
        environment.copy(f"{ROOT}/copy", compact=True)
    print(os.path.getsize(f"{LMDB}/data.mdb"))
    environment = lmdb.Environment(path=str(Path(ROOT, "copy")), readonly=True, lock=False)
    print(len(environment.begin().get(b"k")))
    single = lmdb.open(f"{ROOT}/one.lmdb", subdir=False)
    with single.begin(write=True) as transaction:
        transaction.put(b"k", b"1")
    single.close()
    os.rename(f"{ROOT}/one.lmdb", f"{ROOT}/two.lmdb")
    print(lmdb.open(f"{ROOT}/two.lmdb", subdir=False, readonly=True, lock=False).begin().get(b"k"))


def use_faiss():
    os.makedirs(ROOT, exist_ok=True)
    vectors = np.random.default_rng(0).random((100, 8), dtype="float32")
    index = faiss.index_factory(8, "IVF2,Flat")
    index.train(vectors)
    index.add(vectors)
    show_error(faiss.read_index, f"{ROOT}/a.index")
    faiss.write_index(index, f"{ROOT}/a.index")
    for flags in (0, faiss.IO_FLAG_MMAP, faiss.IO_FLAG_MMAP | faiss.IO_FLAG_READ_ONLY):
        print(faiss.read_index(str(Path(ROOT, "a.index")), flags).search(vectors[:2], 2)[1])
    faiss.write_index_binary(faiss.IndexBinaryFlat(8), f"{ROOT}/b.index")
    print(faiss.read_index_binary(f"{ROOT}/b.index").d, faiss.deserialize_index(faiss.serialize_index(index)).ntotal)


def _begin(library):
    """Writes 1 for good. In lmdb, 2 is then written and not committed."""
    if library == "h5py":
        return h5py.File(H5, "a", libver="latest").create_dataset("x", data=[1])
    if library == "tables":
        return tables.open_file(H5, "a").create_array("/", "x", [1])
    environment = lmdb.open(LMDB, map_size=TERABYTE, writemap=True)
    with environment.begin(write=True) as transaction:
        transaction.put(b"x", b"1")
    transaction = environment.begin(write=True)
    transaction.put(b"x", b"2")
    return transaction


def write(library, ending):
    def work(_):
        KEPT.append(_begin(library))
        if ending == "kill":
            os.kill(os.getpid(), signal.SIGKILL)

    in_children(work) if ending in ("child", "kill") else work(0)


def drop_and_die():
    file = h5py.File(H5, "w")
    file["x"] = [1]
    del file
    _begin("lmdb")
    gc.collect()
    os.kill(os.getpid(), signal.SIGKILL)


def read(library):
    """In modes that allow writing."""
    if library == "lmdb":
        print(int(lmdb.open(LMDB, map_size=TERABYTE, writemap=True).begin().get(b"x")))
    elif library == "tables":
        with tables.open_file(H5, "a") as file:
            print(file.root.x[0])
    else:
        with h5py.File(H5, "r+") as file:
            print(file["x"][0])


def change(library):
    if library == "lmdb":
        with (store := lmdb.open(LMDB)).begin(write=True) as transaction:
            transaction.put(b"y", b"1")
    elif library == "tables":
        (store := tables.open_file(H5, "r+")).create_array("/", "y", [1])
    else:
        (store := h5py.File(H5, "r+"))["y"] = [1]
    try:
        store.close()
    except OSError as error:
        print(errno.errorcode[error.errno], error.strerror)


def fill_the_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16))
    with h5py.File(H5, "r+") as file:
        file["y"] = np.ones(2**16)


def write_in_threads():
    def work(number):
        with h5py.File(H5, "a") as file:
            file[str(number)] = number

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))
    print(len(h5py.File(H5)))


def write_rows():
    with h5py.File(H5, "w") as file:
        file["rows"] = np.arange(256, dtype="uint8").repeat(2**16).reshape(256, -1)


def read_a_row():
    assert (h5py.File(H5)["rows"][200] == 200).all()


def read_rows_in_forks():
    rows = h5py.File(H5)["rows"]
    assert rows[255, 0] == 255

    def work(number):
        for row in np.random.default_rng(number).integers(256, size=3000):
            assert rows[row, 7] == row

    assert in_children(work, 3) == [0, 0, 0]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(rows))  # as a daemon thread would, so that Python never closes it


def read_a_virtual_dataset():
    layout = h5py.VirtualLayout((1,), "i8")
    layout[:] = h5py.VirtualSource("other.h5", "x", (1,))
    with h5py.File(H5, "w") as file:
        file["x"] = [1]
        file.create_virtual_dataset("virtual", layout)
    h5py.File(H5)["virtual"]
