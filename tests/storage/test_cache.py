"""The node's cache: shared, bounded, private, and right after a kill."""

import hashlib
import os
import random
import stat
import subprocess

import pytest

from tests.rigs.proxy import after

pytestmark = pytest.mark.warm

MB = 10**6
CONTENT = random.Random(0).randbytes(24 * MB)
DIGEST = hashlib.sha256(CONTENT).hexdigest() + "\n"
# A descriptor needs the whole object in the cache.
LOAD = """
    import hashlib, mmap
    def load(name):
        with open(f"{ROOT}/{name}", "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
"""
PRINT_DIGEST = LOAD + "    print(hashlib.sha256(load('large')).hexdigest())"
AUTOPATCH = ["-m", "autopatch"]


def cached_bytes(run):
    return sum(
        path.stat().st_blocks * 512 for path in (*run.cache.glob("*/objects/*"), *run.cache.glob("*/records/*/*"))
    )


@pytest.mark.slow
def test_ranks_download_an_object_once_between_them(petrel, bucket, proxy):
    bucket.put("large", CONTENT)
    ranks = [petrel.start(PRINT_DIGEST) for _ in range(4)]
    assert [rank.communicate()[0] for rank in ranks] == [DIGEST] * 4
    assert proxy.bytes_fetched() <= 1.05 * len(CONTENT)


def test_the_least_recently_used_goes_first_and_never_what_is_mapped(petrel, run, bucket, proxy):
    for name in "abcde":
        bucket.put(name, name.encode() * 3 * MB)
    code = """
    import time
    mapped = load("a")
    for name in "bcbdbe":
        load(name).close()
        time.sleep(0.02)  # file times are coarse
    """
    petrel(LOAD + code, env={"AUTOPATCH_CACHE_SIZE": "10MB"})
    assert cached_bytes(run) <= 10 * MB
    assert sorted(path.read_bytes()[:1] for path in run.cache.glob("*/objects/*.data")) == [b"a", b"b", b"e"]


def test_an_object_larger_than_the_cache_loads_and_does_not_stay(petrel, run, bucket):
    bucket.put("large", CONTENT)
    bucket.put("small", CONTENT[: 3 * MB])
    assert petrel(PRINT_DIGEST, env={"AUTOPATCH_CACHE_SIZE": "5MB"}).stdout == DIGEST
    petrel(LOAD + "    load('small')", env={"AUTOPATCH_CACHE_SIZE": "5MB"})
    assert cached_bytes(run) <= 5 * MB


def test_the_cache_is_private(petrel, run, bucket):
    bucket.put("large", CONTENT[:MB])
    petrel("os.umask(0)\n" + PRINT_DIGEST.replace("\n    ", "\n"))
    (mine,) = run.cache.iterdir()
    assert stat.S_IMODE(mine.stat().st_mode) == 0o700


@pytest.mark.slow
@pytest.mark.parametrize("requests_before", [1, 5, 11])
def test_a_download_that_was_killed_leaves_nothing_wrong(petrel, bucket, proxy, requests_before):
    bucket.put("large", CONTENT)
    with petrel.start(PRINT_DIGEST) as process:
        proxy.spoil("get", after(process.kill), skip=requests_before)
        assert process.wait() == -9
    assert petrel(PRINT_DIGEST).stdout == DIGEST


@pytest.mark.parametrize("lost", ["*.data", "*.map"])
def test_half_an_entry_is_not_trusted(petrel, run, bucket, lost):
    """A kill during eviction, or a cleaner of old files, leaves one."""
    bucket.put("large", CONTENT)
    petrel(PRINT_DIGEST)
    next(run.cache.glob(f"*/objects/{lost}")).unlink()
    assert petrel(PRINT_DIGEST).stdout == DIGEST


def test_a_full_disk_is_a_clear_error_and_streaming_goes_on(petrel, bucket, small_disk):
    bucket.put("large", CONTENT)
    bucket.put("kept", b"previous")
    code = """
    import shutil
    def write():
        with open(ROOT + "/kept", "wb") as file:
            file.write(bytes(9_000_000))
    for attempt in (lambda: load("large"), write):
        try:
            attempt()
        except OSError as error:
            print(error.errno, "set AUTOPATCH_CACHE_DIR" in str(error), ROOT in str(error))
    print(hashlib.sha256(open(ROOT + "/large", "rb").read()).hexdigest())
    """
    assert petrel(LOAD + code, python=small_disk(4)).stdout == "28 True True\n" * 2 + DIGEST
    assert bucket.get("kept") == b"previous"


def test_the_command_shows_the_cache_and_clears_all_but_what_is_used_or_unsent(petrel, run, bucket):
    for name in "ab":
        bucket.put(name, bytes(3 * MB))
    code = """
    load("a").close()
    mapped, unsent = load("b"), open(ROOT + "/c", "wb", 0)
    unsent.write(b"x")
    print(flush=True)
    input()
    """
    with petrel.start(LOAD + code, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        assert "cached   2 files, 6.5 MB; the limit is 50.0 GB\nspooled  1 file" in run(AUTOPATCH, "cache").stdout
        cleared = run(AUTOPATCH, "cache", "clear").stdout
        process.communicate("\n")
    assert "removed  1 file, 3.5 MB" in cleared and "cached   1 file" in cleared
    assert bucket.get("c") == b"x"
    assert "AUTOPATCH_CACHE_SIZE" in run(AUTOPATCH, "cache", env={"AUTOPATCH_CACHE_SIZE": "big"}, check=False).stderr


@pytest.mark.parametrize("has_home", [True, False])
def test_the_default_folder_is_at_home_or_else_temporary_and_leaves_tempfile_alone(petrel, run, bucket, has_home):
    bucket.put("a", b"hello")
    code = """
        import tempfile
        print(os.read(os.open(ROOT + "/a", os.O_RDONLY), 5).decode())
        os.environ["TMPDIR"] = os.getcwd()
        print(tempfile.gettempdir())
    """
    home = run.home if has_home else os.devnull
    result = petrel(code, env={"AUTOPATCH_CACHE_DIR": None, "HOME": home, "TMPDIR": run.folder})
    assert result.stdout.splitlines() == ["hello", str(run.cwd)]
    used = run.home / ".cache" if has_home else run.folder
    assert [path.parents[2] for path in run.folder.rglob("scratch")] == [used]
