"""Each check is given a folder, and the address at which it is served."""

import contextlib
import errno

import av
import cv2
import h5py
import lmdb
import matplotlib.image
import numpy
import soundfile

QUERY = "?Signature=s3cr3t"
ARRAY = numpy.arange(600 * 600, dtype="float32").reshape(600, 600)


def errno_of(act):
    try:
        act()
    except OSError as cause:
        return cause.errno
    return None


def check_hdf5(folder, root):
    with h5py.File(f"{folder}/a.h5", "w") as file:
        file["a"] = ARRAY
    with h5py.File(url := f"{root}/a.h5{QUERY}") as file:
        assert (file["a"][500] == ARRAY[500]).all()
        assert "s3cr3t" not in file.filename and h5py.is_hdf5(file.filename)
    assert {errno_of(lambda mode=mode: h5py.File(url, mode)) for mode in ("w", "a", "r+")} == {errno.EROFS}


def check_lmdb(folder, root):
    with lmdb.open(f"{folder}/db") as database, database.begin(write=True) as transaction:
        transaction.put(b"a", b"b")
    assert lmdb.open(f"{root}/db", readonly=True).begin().get(b"a") == b"b"
    assert errno_of(lambda: lmdb.open(f"{root}/db")) == errno.EROFS


def check_sound_and_images(folder, root):
    soundfile.write(f"{folder}/a.wav", numpy.zeros(800), 8000)
    assert soundfile.read(f"{root}/a.wav{QUERY}")[0].shape == (800,)
    matplotlib.image.imsave(f"{folder}/a.png", ARRAY)
    assert (matplotlib.image.imread(f"{root}/a.png{QUERY}") == matplotlib.image.imread(f"{folder}/a.png")).all()


def open_streams(url):
    assert not cv2.VideoCapture(url).isOpened()
    with contextlib.suppress(av.error.HTTPNotFoundError):
        av.open(url)
