"""Files that are never closed. Each Python finalizes in its own way, so these run on all of them."""

import gzip
import io
import pickle
import sys
import tarfile
import wave
import zipfile
from pathlib import Path

import pytest

from tests.rigs.cases import Program
from tests.rigs.credentials import write_credential_process
from tests.rigs.proxy import s3_error

PROGRAMS = Path(__file__).with_name("programs")
CYCLES = Program(__file__, "programs/cycles.py")

pytestmark = pytest.mark.any_server

NO_HOME = {"HOME": "/dev/null/home", "AUTOPATCH_CACHE_DIR": None}


def test_one_liners_arrive_whole(petrel, bucket):
    code = """
        import json, pickle
        json.dump({"a": 1}, open(ROOT + "/one/f.json", "w"))
        pickle.dump([bytes([n]) * 1000 for n in range(104)], open(ROOT + "/two/f.pickle", "wb"))
        os.makedirs(ROOT + "/three")
        print("appended", file=open(ROOT + "/three/log", "a"))
        print("created", file=open(ROOT + "/three/new", "x"))
    """
    assert petrel(code).stderr == ""
    assert bucket.get("one/f.json") == b'{"a": 1}'
    assert pickle.loads(bucket.get("two/f.pickle")) == [bytes([n]) * 1000 for n in range(104)]
    assert (bucket.get("three/log"), bucket.get("three/new")) == (b"appended\n", b"created\n")


def test_without_a_home_an_object_is_not_emptied(petrel, run, bucket):
    bucket.put("f.json", b"old")
    code = """
        import gc, json
        os.path.exists(ROOT), gc.collect(), gc.disable()  # a collection that the file survived would change the order
        json.dump([1], open(ROOT + "/f.json", "w"))
        gc.collect()
    """
    petrel(code, env=NO_HOME | {"TMPDIR": run.folder})
    assert bucket.get("f.json") == b"[1]"


def test_a_user_whom_the_system_does_not_know_has_a_spool_too(petrel, run, bucket):
    code = """
        import pwd
        pwd.getpwuid = {}.__getitem__
        os.system("exit 1")
        print("line", file=open(ROOT + "/log", "w"))
    """
    assert petrel(code, env={"HOME": None, "AUTOPATCH_CACHE_DIR": None, "TMPDIR": run.folder}).stderr == ""
    assert bucket.get("log") == b"line\n"


def test_no_call_keeps_its_callers_variables_alive(petrel, run, bucket, proxy):
    """With the collector off, so that any cycle through an exception shows."""
    bucket.put("large", bytes(9_000_000))
    proxy.spoil("list", s3_error(503, "SlowDown"))
    proxy.spoil("list", s3_error(403, "AccessDenied"))
    proxy.spoil("part", s3_error(403, "AccessDenied"), times=None)
    assert petrel(PROGRAMS / "callers_variables.py", env=NO_HOME | {"TMPDIR": run.folder}).stdout == "[]\n"
    assert bucket.files() == ["large", "moved/a", "moved/b"]


@pytest.mark.parametrize("layers", ["text", "binary", "own_text_layer", "own_buffer", "own_finalizer"])
def test_a_file_in_a_cycle_loses_nothing(petrel, bucket, layers):
    result = petrel(CYCLES.leave_in_a_cycle, layers, check=False, warm=False)
    assert (result.stdout, result.stderr) == ("[]\n", "")
    assert bucket.get("a") == b"precious"


@pytest.mark.parametrize(
    "wrapper", ["fcntl.flock = lambda *a: real(*a)", "fcntl.flock = lambda *a: None"], ids=["passes on", "does nothing"]
)
def test_another_wrapper_on_flock_changes_nothing(petrel, bucket, wrapper):
    code = f"""
        import fcntl
        real = fcntl.flock
        {wrapper}
        a = open(ROOT + "/a", "w"); b = open(ROOT + "/a", "w")
        a.write("one"); a.close()
        b.write("second"); b.close()
    """
    assert petrel(code).stderr == ""
    assert bucket.get("a") == b"second"


@pytest.mark.parametrize("opened", ["gzip.open(url, 'wb')", "bz2.open(url, 'wb')", "tarfile.open(url, 'w|').fileobj"])
def test_a_failed_upload_under_another_finalizer_fails_the_process(petrel, bucket, proxy, opened):
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None)
    result = petrel(f"import bz2, gzip, tarfile\nurl = ROOT + '/a'\n{opened}.write(b'precious')", check=False)
    assert result.returncode == 1 and "the data is kept in" in result.stderr
    assert bucket.keys() == []


# A module of the standard library holds these until it is emptied, which is after those that an upload needs.
HOLD = "os.held = "


def test_containers_that_outlive_the_modules_arrive_whole(petrel, bucket):
    code = f"""
        import gzip, io, tarfile, wave, zipfile
        {HOLD}held = [gzip.open(ROOT + "/a.gz", "wb"), zipfile.ZipFile(ROOT + "/a.zip", "w")]
        held += [tarfile.open(None, "w|gz", open(ROOT + "/a.tgz", "wb")), wave.open(ROOT + "/a.wav", "wb")]
        held += [io.BufferedWriter(open(ROOT + "/a.bin", "wb", 0))]
        held[0].write(b"precious"), held[1].writestr("a", "precious"), held[2].addfile(tarfile.TarInfo("precious"))
        held[3].setparams((1, 1, 8000, 0, "NONE", "")), held[3].writeframesraw(b"pre"), held[3].writeframesraw(b"cious")
        held[4].write(b"precious")
    """
    assert petrel(code).stderr == ""
    assert gzip.decompress(bucket.get("a.gz")) == bucket.get("a.bin") == b"precious"
    assert zipfile.ZipFile(io.BytesIO(bucket.get("a.zip"))).read("a") == b"precious"
    assert tarfile.TarInfo.frombuf(gzip.decompress(bucket.get("a.tgz")), "utf-8", "strict").name == "precious"
    with wave.open(io.BytesIO(bucket.get("a.wav"))) as sound:
        assert sound.readframes(99) == b"precious"


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs Python 3.14")
@pytest.mark.parametrize("holder", ["", HOLD])
def test_zstd_left_open_arrives_whole(petrel, bucket, holder):
    from compression import zstd

    petrel(f"from compression import zstd\n{holder}file = zstd.open(ROOT + '/a', 'wt')\nfile.write('precious')")
    assert zstd.decompress(bucket.get("a")) == b"precious"


@pytest.mark.parametrize("holder", ["", HOLD], ids=["early", "late"])
@pytest.mark.parametrize("refused", [False, True])
def test_what_a_last_finalizer_writes_arrives_or_fails_the_process(petrel, run, bucket, proxy, holder, refused):
    proxy.spoil("put", s3_error(403, "AccessDenied"), skip=1, times=int(refused))
    code = f"""
        class Logger:
            def __init__(self):
                self.file = open(ROOT + "/log", "a")
                self.file.write("start ")
            def __del__(self):
                self.file.write("end")
                self.file.close()

        sys.modules_kept = list(sys.modules.values()) if {bool(holder)} else None
        {holder}logger = Logger()
    """
    result = petrel(code, check=False)
    if refused or holder:
        assert result.returncode == 1 and "autopatch recover" in result.stderr
        proxy.mend()
        run(["-m", "autopatch", "recover"])
    else:
        assert (result.returncode, result.stderr) == (0, "")
    assert bucket.get("log") == b"start end"


def test_a_last_finalizer_reads_dates_and_checks_credentials_that_expire(petrel, run, bucket):
    write_credential_process(run.home, seconds_left=24 * 3600)
    bucket.put("old", b"")
    code = """
        class Logger:
            def __init__(self):
                self.file = open(ROOT + "/log", "a")
                self.file.write("start ")
            def __del__(self):
                self.file.write(" ".join(sorted(os.listdir(ROOT))))
                self.file.close()

        logger = Logger()
    """
    assert petrel(code, env={"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}).stderr == ""
    assert bucket.get("log") == b"start log old"


def test_flushed_bytes_arrive_before_exec(petrel, bucket):
    petrel("log = open(ROOT + '/log', 'w'); print('flushed', file=log, flush=True); os.execvp('true', ['true'])")
    assert bucket.get("log") == b"flushed\n"


def test_standard_output_that_was_redirected_with_dup2(petrel, bucket):
    code = """
        import atexit, ctypes
        with open(ROOT + "/out", "w") as file:
            os.dup2(file.fileno(), 1)
        ctypes.CDLL(None).printf(b"native ")
        atexit.register(print, "python")
    """
    assert petrel(code).stderr == ""
    assert sorted(bucket.get("out").split()) == [b"native", b"python"]


def test_a_last_finalizer_that_writes_to_a_descriptor(petrel, bucket):
    code = """
        class Log:
            descriptor = os.open(ROOT + "/log", os.O_WRONLY | os.O_CREAT)
            def __del__(self, write=os.write): write(self.descriptor, b"end")

        log = Log()
    """
    assert petrel(code, env={"AUTOPATCH_CACHE_DIR": None}).stderr == ""
    assert bucket.get("log") == b"end"
