"""Nothing is lost: when a file is sent, and what happens if it cannot be."""

import gzip
import io
import json
import re
import subprocess
import time
import zipfile
from pathlib import Path

import pytest

from tests.rigs import forks
from tests.rigs.proxy import s3_error
from tests.rigs.runner import wait_until

PROGRAMS = Path(__file__).with_name("programs")
FEW_ATTEMPTS = {"AWS_MAX_ATTEMPTS": 2}


def kept_bytes(message):
    return Path(re.search(r"the data is kept in (\S+/data)", message)[1]).read_bytes()


def test_a_failed_upload_raises_and_keeps_its_bytes(petrel, bucket, proxy):
    bucket.put("a", b"old")
    proxy.spoil("put", s3_error(500, "InternalError"), times=None)
    code = """
        try:
            with open(ROOT + "/a", "w") as file:
                file.write("precious")
        except OSError as error:
            print(error.filename, error)
    """
    said = petrel(code, env=FEW_ATTEMPTS).stdout
    assert said.startswith(f"{bucket.url}/a [Errno 5]")
    assert kept_bytes(said) == b"precious"
    assert bucket.get("a") == b"old"


def test_the_spool_states_its_format(petrel, run, bucket, proxy):
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    petrel("with open(ROOT + '/a', 'w') as file: file.write('x')", check=False)
    (state,) = run.cache.glob("*/spool/*/state.json")
    assert json.loads(state.read_text()) == {
        "format": 1,
        "location": f"{bucket.url}/a",
        "endpoint": proxy.endpoint,
        "appends": False,
        "offset": 0,
        "expect": None,
        "sent": None,
        "closed": True,
        "log": True,
    }


LEFT_OPEN = {
    "global": "file = open(ROOT + '/a', 'w'); file.write('precious')",
    "dropped": "open(ROOT + '/a', 'w').write('precious')",
    "dropped unbuffered": "open(ROOT + '/a', 'wb', 0).write(b'precious')",
    "descriptor": "os.write(os.open(ROOT + '/a', os.O_WRONLY | os.O_CREAT), b'precious')",
    "logging": "import logging; logging.basicConfig(filename=ROOT + '/a', format='%(message)s')\n"
    "logging.root.handlers[0].terminator = ''; logging.error('precious')",
    "exit handler": "import atexit; file = open(ROOT + '/a', 'w'); file.write('precious'); atexit.register(file.close)",
    "stdout": "sys.stdout = open(ROOT + '/a', 'w'); print('precious', end='')",
    "wrapped": "import io; file = io.TextIOWrapper(open(ROOT + '/a', 'wb')); file.write('precious')",
    "os._exit": "file = open(ROOT + '/a', 'w'); file.write('precious'); os._exit(0)",
    "forked worker": "import multiprocessing\n"
    "def work():\n    global file; file = open(ROOT + '/a', 'w'); file.write('precious')\n"
    "child = multiprocessing.get_context('fork').Process(target=work); child.start(); child.join()\n"
    "sys.exit(child.exitcode)",
}
QUICK = ("global", "dropped", "descriptor", "os._exit")


@pytest.mark.parametrize(
    "how", [pytest.param(each, marks=[pytest.mark.slow] * (each not in QUICK)) for each in LEFT_OPEN]
)
def test_a_file_that_is_never_closed_is_sent_or_fails_the_process(petrel, bucket, proxy, how):
    assert petrel(LEFT_OPEN[how]).stderr == ""
    assert bucket.get("a") == b"precious"

    bucket.client.delete_object(Bucket=bucket.name, Key="a")
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    failed = petrel(LEFT_OPEN[how], check=False)
    assert failed.returncode == 1
    assert kept_bytes(failed.stderr) == b"precious"


def test_archives_and_large_files_that_are_never_closed_arrive_whole(petrel, bucket):
    petrel("""
        import gzip, zipfile
        text = gzip.open(ROOT + "/a.gz", "wt"); text.write("precious")
        archive = zipfile.ZipFile(ROOT + "/a.zip", "w"); archive.writestr("a", "precious")
        large = open(ROOT + "/large", "wb"); large.write(bytes(range(256)) * 80_000)
    """)

    assert gzip.decompress(bucket.get("a.gz")) == b"precious"
    assert zipfile.ZipFile(io.BytesIO(bucket.get("a.zip"))).read("a") == b"precious"
    assert bucket.get("large") == bytes(range(256)) * 80_000


def test_a_stand_in_for_stdout_can_still_flush_after_exit(petrel, run, bucket):
    petrel("""
        class Tee:
            file = open(ROOT + "/out.txt", "w")
            def write(self, text): self.file.write(text)
            def flush(self): self.file.flush()
        sys.stdout = Tee()
        print("line")
    """)
    assert bucket.get("out.txt") == b"line\n"
    petrel("open(ROOT + '/other', 'w').close()")
    assert not list(run.cache.glob("*/spool/*"))


def test_logs_arrive_while_open_in_few_uploads_and_other_files_wait(petrel, bucket, proxy):
    bucket.put("append.log", b"old\n")
    bucket.put("weights.bin", b"previous")
    code = """
        logs = [open(f"{ROOT}/{name}", mode) for name, mode in (("append.log", "ab"), ("binary.log", "wb"))]
        text = open(ROOT + "/text.log", "w")
        weights = open(ROOT + "/weights.bin", "wb")
        weights.write(bytes(1_000_000))
        for number in range(500):
            print(number, file=text, flush=True)
            for log in logs:
                log.write(b"%d\\n" % number)
                log.flush()
        input()
    """
    lines = b"".join(b"%d\n" % number for number in range(500))
    expected = {"append.log": b"old\n" + lines, "binary.log": lines, "text.log": lines, "weights.bin": b"previous"}
    with petrel.start(code, stdin=subprocess.PIPE) as process:
        try:
            # The names first: a trial object may be listed, and gone before it is read.
            wait_until(
                lambda: bucket.keys() == sorted(expected) and [*map(bucket.get, expected)] == [*expected.values()]
            )
        finally:
            process.kill()
    assert len(proxy.of_kind("put")) < 30


def test_a_child_may_write_to_a_file_that_the_parent_has_closed(petrel, bucket):
    code = """
        import subprocess
        with open(ROOT + "/out", "wb") as file:
            child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file)
        child.communicate(b"late")
        print(open(ROOT + "/out").read())
    """
    assert petrel(code).stdout == "late\n"
    assert bucket.get("out") == b"late"


def test_a_program_that_detaches_keeps_its_log(petrel, bucket):
    petrel("""
        import time
        log = open(ROOT + "/log", "a", buffering=1)
        log.write("parent\\n")
        parent = os.getpid()
        if not os.fork():
            while os.getppid() == parent:
                time.sleep(0.05)
            log.write("child\\n")
    """)
    assert bucket.get("log") == b"parent\nchild\n"


def test_forked_children_share_no_connection_with_their_parent(petrel, bucket):
    petrel(PROGRAMS / "forks_while_busy.py")
    assert len(bucket.keys()) == 14


def test_a_fork_during_another_threads_first_use_of_a_bucket_leaves_no_import_half_done(petrel, bucket, toys):
    toys.copy(forks.__file__)
    code = """
        import forks

        def use_the_bucket():
            with open(name := f"{ROOT}/{os.getpid()}", "w") as file:
                file.write("x")
            return open(name).read() == "x"

        sys.stderr.isatty = lambda: True  # for the progress bar's imports
        print(forks.fork_during(use_the_bucket, use_the_bucket, at=lambda function: function == "<module>"))
    """
    assert petrel(code, env={"AUTOPATCH_CACHE_DIR": None}).stdout == "{0}\n"
    assert len(bucket.keys()) > 1


def test_an_update_in_place_does_not_undo_another_writer(petrel, bucket):
    bucket.put("a", b"0000")
    code = """
        import subprocess
        with open(ROOT + "/a", "r+b") as file:
            file.write(b"1")
            subprocess.run([sys.executable, "-c", f"open('{ROOT}/a', 'w').write('theirs')"], check=True)
    """
    failed = petrel(code, check=False)
    assert "another writer has changed the object" in failed.stderr
    assert kept_bytes(failed.stderr) == b"1000"
    assert bucket.get("a") == b"theirs"


def test_writing_leaves_the_random_stream_alone(petrel, proxy):
    proxy.spoil("put", s3_error(503, "SlowDown"))
    petrel("""
        import random
        before = random.getstate()
        with open(ROOT + "/a", "a") as file:
            file.write("x")
        assert random.getstate() == before
    """)
    assert proxy.faults_done == 1


@pytest.mark.slow
def test_lines_logged_while_their_folder_is_renamed_are_kept(petrel, bucket, proxy):
    proxy.spoil("copy", lambda exchange: (answer := exchange.forward(), time.sleep(3.5), exchange.answer(*answer)))
    petrel("""
        import threading
        with open(ROOT + "/old/log", "a", buffering=1) as log:
            log.write("one\\n")
            threading.Timer(0.5, log.write, ["two\\n"]).start()
            os.rename(ROOT + "/old", ROOT + "/new")
            log.write("three\\n")
    """)
    assert {key: bucket.get(key) for key in bucket.files()} == {"new/log": b"one\ntwo\nthree\n"}
