"""The data sets, on a disk and in the bucket."""

import io
import random
import tarfile
from concurrent.futures import ThreadPoolExecutor

import numpy
from PIL import Image

FILES, FILE_SIZE = 3000, 110_000
IMAGES, CLASSES = 2000, 10
SHARDS = 16
TREE_FILES, TREE_FOLDERS, TREE_FILE_SIZE = 1000, 10, 4096


def files(folder="files", count=FILES):
    """Each starts with its number."""
    noise = random.Random(0).randbytes(FILE_SIZE - 8)
    return ((f"{folder}/{number:06d}.bin", number.to_bytes(8, "little") + noise) for number in range(count))


def _jpeg(number):
    """Of ImageNet's usual size, with as much detail as gives its usual 110 KB."""
    pixels = numpy.random.default_rng(number).integers(0, 256, (150, 200, 3), dtype=numpy.uint8)
    Image.fromarray(pixels).resize((500, 375), Image.BICUBIC).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def images():
    return ((f"images/class{number % CLASSES}/{number:05d}.jpg", _jpeg(number)) for number in range(IMAGES))


def shards():
    jpegs = [_jpeg(number) for number in range(IMAGES // SHARDS)]
    for shard in range(2 * SHARDS):
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
            for number, jpeg in enumerate(jpegs):
                member = tarfile.TarInfo(f"{shard * len(jpegs) + number}.jpg")
                member.size = len(jpeg)
                archive.addfile(member, io.BytesIO(jpeg))
        yield f"shards/{shard:03d}.tar", file.getvalue()


def tree():
    for number in range(TREE_FILES):
        yield f"tree/{number % TREE_FOLDERS}/{number}.bin", random.Random(number).randbytes(TREE_FILE_SIZE)


def fill(bucket, disk, contents):
    def put(key):
        bucket.client.put_object(Bucket=bucket.name, Key=key, Body=(disk / key).read_bytes())

    keys = []
    for key, content in contents:
        (disk / key).parent.mkdir(parents=True, exist_ok=True)
        (disk / key).write_bytes(content)
        keys.append(key)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(put, keys))
