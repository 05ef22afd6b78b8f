"""A cache disk that is too small: half a file replaces nothing, and the disk is of use again afterwards."""

import hashlib
import random

import pytest

pytestmark = [pytest.mark.any_server, pytest.mark.slow]

PRELUDE = """
import numpy, pickle, shutil, subprocess
url, cache = ROOT + "/a", os.environ["AUTOPATCH_CACHE_DIR"]

def fill_the_disk():
    with open(cache + "/filler", "wb", 0) as filler:
        filler.write(bytes(9_000_000))
"""
WRITES = {
    "tofile": "numpy.ones(1_000_000).tofile(url)",
    "tofile, refused before it begins": "numpy.ones(3_000_000).tofile(url)",
    "tofile into a file": "file = open(url, 'wb'); numpy.ones(3_000_000).tofile(file)",
    "numpy.save": "numpy.save(open(url, 'wb'), numpy.ones(3_000_000))",
    "one os.write": "os.write(os.open(url, os.O_WRONLY | os.O_TRUNC), bytes(8_000_000))",
    "os.pwrite": "os.pwrite(os.open(url, os.O_WRONLY | os.O_TRUNC), bytes(8_000_000), 1)",
    "unbuffered": "open(url, 'wb', 0).write(bytes(8_000_000))",
    "text": "open(url, 'w').write('x' * 8_000_000)",
    "pickle": "pickle.dump(bytes(8_000_000), open(url, 'wb'))",
    "Pillow": "from PIL import Image; Image.new('L', (3000, 3000)).save(url, 'BMP')",
    "another program": "with open(url, 'w') as file: subprocess.run('head -c8M /dev/zero'.split(), stdout=file)",
}


@pytest.mark.parametrize("how", WRITES)
def test_half_a_file_replaces_nothing(petrel, bucket, small_disk, how):
    bucket.put("a", b"previous")
    code = f"""
def write():
    {WRITES[how]}
try:
    write()
except OSError as error:
    print(error.errno, "set AUTOPATCH_CACHE_DIR" in str(error))
"""
    assert petrel(PRELUDE + code, python=small_disk(2), check=False).stdout == "28 True\n"
    assert bucket.get("a") == b"previous"


def test_a_write_that_fails_in_a_finalizer_fails_the_process(petrel, bucket, small_disk):
    bucket.put("a", b"previous")
    code = "file = open(url, 'w'); file.write('in the buffer'); fill_the_disk(); del file"
    result = petrel(PRELUDE + code, python=small_disk(2), check=False)
    assert result.returncode == 1 and "no space left in the cache folder" in result.stderr
    assert bucket.get("a") == b"previous"


def test_a_trailer_that_fits_again_does_not_make_half_a_file_whole(petrel, bucket, small_disk):
    bucket.put("a", b"previous")
    code = """
import gzip
with gzip.open(url, "wb") as file:
    fill_the_disk()
    try:
        file.write(os.urandom(1_000_000))
    finally:
        os.remove(cache + "/filler")
"""
    assert petrel(PRELUDE + code, python=small_disk(2), check=False).returncode == 1
    assert bucket.get("a") == b"previous"


def test_a_whole_file_is_sent_from_a_disk_that_others_have_filled(petrel, bucket, small_disk):
    code = """
whole, log = open(url, "wb", 0), open(ROOT + "/log", "a", 1)
whole.write(b"whole"), log.write("line\\n")
fill_the_disk()
whole.close(), log.close()
"""
    assert petrel(PRELUDE + code, python=small_disk(2)).stderr == ""
    assert (bucket.get("a"), bucket.get("log")) == (b"whole", b"line\n")


@pytest.mark.parametrize("how", ["tofile", "one os.write", "pickle"])
def test_the_cache_gives_way_to_a_write(petrel, bucket, small_disk, how):
    bucket.put("cached", bytes(5_000_000))
    petrel(
        PRELUDE + f"open(ROOT + '/cached', 'rb').read(); open(url, 'w').close()\n{WRITES[how]}", python=small_disk(12)
    )
    assert len(bucket.get("a")) >= 8_000_000


READS = {
    "at once": "content = open(url, 'rb').read()",
    "in pieces": "with open(url, 'rb') as file: content = b''.join(iter(lambda: file.read(2**20), b''))",
    "as a copy": "shutil.copyfile(url, 'local'); content = open('local', 'rb').read()",
}


@pytest.mark.parametrize("how", READS)
def test_a_read_larger_than_the_disk_leaves_it_free(petrel, bucket, small_disk, how):
    bucket.put("a", content := random.Random(0).randbytes(30_000_000))
    code = f"""
import hashlib
{READS[how]}
print(hashlib.md5(content).hexdigest(), shutil.disk_usage(cache).free >= 10 * 2**20)
subprocess.run([sys.executable, "-c", f"with open('{{ROOT}}/b', 'w') as file: file.write('later')"], check=True)
"""
    assert petrel(PRELUDE + code, python=small_disk(20)).stdout == f"{hashlib.md5(content).hexdigest()} True\n"
    assert bucket.get("b") == b"later"


def test_an_entry_that_a_dead_process_left_on_a_full_disk_gives_way(petrel, bucket, small_disk):
    bucket.put("cached", bytes(1_000_000))
    code = """
open(ROOT + "/cached", "rb").read()
fill_the_disk()
with open(url, "w") as file:
    file.write("later")
"""
    petrel(PRELUDE + code, python=small_disk(4))
    assert bucket.get("a") == b"later"


def test_half_a_file_of_a_dead_child_does_not_block_the_disk(petrel, bucket, small_disk):
    code = """
if not (pid := os.fork()):
    try:
        (file := open(url, "w")).write("x" * 8_000_000)
    finally:
        os.kill(os.getpid(), 15)
os.waitpid(pid, 0)
with open(ROOT + "/b", "w") as file:
    file.write("later")
"""
    petrel(PRELUDE + code, python=small_disk(2))
    assert {key: bucket.get(key) for key in bucket.files()} == {"b": b"later"}
