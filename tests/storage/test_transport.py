"""How bytes move: what is fetched, in which requests, and in how much memory."""

import contextlib
import fcntl
import hashlib
import os
import pty
import random
import struct
import termios

import pytest

from tests.rigs.proxy import after, reset_in_body, s3_error

pytestmark = pytest.mark.warm

MIB = 2**20
CONTENT = random.Random(0).randbytes(40 * MIB)
DIGEST = hashlib.sha256(CONTENT).hexdigest() + "\n"
READ_ALL = "import hashlib; print(hashlib.sha256(open(ROOT + '/large', 'rb').read()).hexdigest())"


@pytest.fixture
def large(bucket):
    bucket.put("large", CONTENT)


def test_a_small_file_costs_one_request(petrel, bucket, proxy):
    bucket.put("a", b"x" * 4096)
    assert petrel("print(len(open(ROOT + '/a', 'rb').read()))").stdout == "4096\n"
    assert len(proxy.requests) == 1


def test_reading_a_little_fetches_little(petrel, large, proxy):
    code = """
        with open(ROOT + "/large", "rb") as file:
            first = file.read(16)
            file.seek(-16, os.SEEK_END)
            print((first + file.read()).hex())
    """
    assert petrel(code).stdout.strip() == (CONTENT[:16] + CONTENT[-16:]).hex()
    assert proxy.bytes_fetched() <= MIB


def test_a_large_file_comes_in_pinned_ranges_and_only_once(petrel, large, proxy):
    assert petrel(READ_ALL).stdout == DIGEST
    assert len(proxy.requests) > 8
    assert len({request.headers["if-match"] for request in proxy.requests[1:]}) == 1
    assert proxy.bytes_fetched() == len(CONTENT)

    proxy.requests.clear()
    assert petrel(READ_ALL).stdout == DIGEST
    assert len(proxy.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize("cache_size", ["1GB", "1MB"])
def test_reading_in_order_takes_few_requests_and_any_order_is_right(petrel, large, proxy, cache_size):
    code = """
        import hashlib, random
        with open(ROOT + "/large", "rb") as file:
            whole = b"".join(iter(lambda: file.read(10_000), b""))
        print(hashlib.sha256(whole).hexdigest())
        if sys.argv[1:]:
            chance = random.Random(1)
            with open(ROOT + "/large", "rb") as file:
                for _ in range(30):
                    start, length = chance.randrange(len(whole)), chance.choice([1, 70_000, 3_000_000])
                    file.seek(start)
                    assert file.read(length) == whole[start : start + length]
    """
    assert petrel(code, env={"AUTOPATCH_CACHE_SIZE": cache_size}).stdout == DIGEST
    assert len(proxy.requests) < 40
    assert petrel(code, "jump", env={"AUTOPATCH_CACHE_SIZE": cache_size}).stdout == DIGEST


def test_the_cache_never_serves_an_older_version(petrel, bucket):
    for content in (CONTENT[:MIB], CONTENT[: MIB - 1] + b"!"):
        bucket.put("large", content)
        assert petrel(READ_ALL).stdout.strip() == hashlib.sha256(content).hexdigest()


def test_two_versions_are_never_mixed(petrel, bucket, large, proxy):
    proxy.spoil("get", after(lambda: bucket.put("large", CONTENT[::-1])), skip=1)
    code = """
        with open(ROOT + "/large", "rb") as file:
            file.seek(1_000_000)
            file.read(10)
    """
    assert "replaced or deleted while it was being read" in petrel(code, check=False).stderr


def test_passing_failures_are_retried(petrel, bucket, large, proxy):
    proxy.spoil("get", reset_in_body, times=2, skip=1)
    proxy.spoil("get", s3_error(503, "SlowDown"), times=2)
    assert petrel(READ_ALL).stdout == DIGEST
    assert proxy.faults_done == 4


@pytest.mark.slow
def test_an_upload_needs_bounded_memory_and_checks_each_part(petrel, run, bucket, proxy):
    source = run.folder / "source"
    with source.open("wb") as file:
        file.truncate(300 * MIB)
    code = """
        import resource, shutil
        open(ROOT + "/warm-up", "w").close()
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        shutil.copyfile(sys.argv[1], ROOT + "/large")
        print(os.path.getsize(ROOT + "/large"), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    size, grown_kib = map(int, petrel(code, source, warm=False).stdout.split())
    assert size == 300 * MIB
    assert grown_kib < 170 * 1024
    assert all({"content-md5", "x-amz-checksum-crc32"} & request.headers.keys() for request in proxy.of_kind("part"))
    assert len(proxy.of_kind("part")) == 38


def test_a_server_that_refuses_crc32_gets_md5(petrel, bucket, proxy):
    proxy.spoil("start", s3_error(501, "NotImplemented"))
    petrel("with open(ROOT + '/a', 'wb') as file: file.write(bytes(9_000_000))")
    assert ["content-md5" in request.headers for request in proxy.of_kind("part")] == [True, True]
    assert bucket.get("a") == bytes(9_000_000)


@pytest.mark.slow
@pytest.mark.parametrize(("on_terminal", "rank", "shown"), [(True, "0", True), (True, "1", False), (False, "0", False)])
def test_a_long_transfer_shows_a_bar_on_the_first_ranks_terminal(petrel, large, on_terminal, rank, shown):
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    if on_terminal:
        fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    code = f"""
        from autopatch.storage import progress
        progress._DELAY_SECONDS = 0
        {READ_ALL}
        with open(ROOT + "/copy", "wb") as file:
            file.write(bytes(20_000_000))
    """
    with petrel.start(code, stderr=writer, env={"RANK": rank}) as process, contextlib.suppress(OSError):
        os.close(writer)
        said = b""
        while chunk := os.read(reader, 4096):  # a terminal ends with an error
            said += chunk
    os.close(reader)
    assert process.returncode == 0
    assert (b"reading large: 100%" in said and b"writing copy: 20.0MB" in said) if shown else said == b""
