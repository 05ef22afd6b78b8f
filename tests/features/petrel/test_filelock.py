import signal
import subprocess

import pytest

from tests.rigs.proxy import s3_error

pytestmark = pytest.mark.warm("filelock")

HOLD = "import filelock\nlock = filelock.FileLock(ROOT + '/run/a.lock')\nlock.acquire()\nprint(flush=True)\ninput()\n"
TRY = """
import filelock
try:
    filelock.FileLock(ROOT + "/run/a.lock").acquire(timeout=float(sys.argv[1]))
    print("held")
except filelock.Timeout:
    print("refused")
"""
SHORT_LEASE = "from autopatch.storage.stores import objects\nobjects.LEASE_SECONDS = 1.5\n"


@pytest.mark.parametrize("kind", ["FileLock", "SoftFileLock"])
def test_one_process_at_a_time(petrel, bucket, kind):
    bucket.put("count", b"0")
    code = f"""
        import filelock, multiprocessing, pathlib

        def count(node):
            os.environ["AUTOPATCH_CACHE_DIR"] += str(node)
            log = open(ROOT + "/log", "a")
            for _ in range(3):
                with filelock.{kind}(pathlib.Path(ROOT, "count.lock")) as lock, lock:
                    number = int(open(ROOT + "/count").read())
                    print(number, file=log, flush=True)
                    with open(ROOT + "/count", "w") as file:
                        print(number + 1, file=file)

        multiprocessing.get_context("fork").Pool(3).map(count, range(3))
    """
    assert petrel(code).stderr == ""
    assert bucket.get("count") == b"9\n" and bucket.keys() == ["count", "log"]
    assert bucket.get("log").split() == [b"%d" % number for number in range(9)]


def test_a_holder_keeps_others_out_until_it_is_killed(petrel, bucket):
    with petrel.start(HOLD, stdin=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert petrel(TRY, 0).stdout == "refused\n"
        assert petrel("print(os.listdir(ROOT + '/run'))").stdout == "[]\n"
        holder.kill()
    assert petrel(TRY, 0).stdout == "held\n"
    assert bucket.files() == []  # the exit has released it


def test_a_lease_is_renewed_and_a_silent_holder_loses_it_and_is_told(petrel):
    with petrel.start(SHORT_LEASE + HOLD + "lock.release()", stdin=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert petrel(SHORT_LEASE + TRY, 3).stdout == "refused\n"
        holder.send_signal(signal.SIGSTOP)
        assert petrel(SHORT_LEASE + TRY, 60).stdout == "held\n"
        holder.send_signal(signal.SIGCONT)
        said = holder.communicate("\n")[1]
    assert holder.returncode == 1 and "another process has taken it" in said


def test_a_forked_child_does_not_release_it_and_asyncio_waits_too(petrel):
    code = """
        import asyncio, filelock

        async def try_it():
            async with filelock.AsyncFileLock(ROOT + "/a.lock", timeout=0):
                return "held"

        with filelock.FileLock(ROOT + "/a.lock"):
            os.fork() or sys.exit()
            os.wait()
            try:
                asyncio.run(try_it())
            except filelock.Timeout:
                print("refused")
        print(asyncio.run(try_it()))
    """
    assert petrel(code).stdout == "refused\nheld\n"


def test_a_server_without_conditions_gives_no_false_lock(petrel, bucket, proxy):
    bucket.put("run/", b"")
    proxy.spoil("put", s3_error(501, "NotImplemented"), times=None)
    assert "no conditional writes" in petrel(TRY, 0, check=False).stderr
