"""What a child had flushed when a signal ended it is sent by its parent."""

import pytest

from tests.rigs.proxy import s3_error

pytestmark = [pytest.mark.any_server, pytest.mark.slow]

POOL = """
import multiprocessing

def work(number):
    global log
    log = globals().get("log") or open(ROOT + "/log", "a")
    print(number, file=log, flush=True)

if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        pool.map(work, range(100), chunksize=1)
"""
# `killed` runs code in a child, and ends it with a signal. It uses nothing that autopatch patches to wait for it.
KILLED = """
import signal, time

def killed(code, number=signal.SIGTERM):
    if not (pid := os.fork()):
        exec(code, globals())
        os.kill(os.getpid(), number)
        time.sleep(60)
    os.waitpid(pid, 0)
"""


def spools(run):
    return list(run.cache.glob("*/spool/*"))


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_the_log_of_a_pool_is_whole(petrel, run, bucket, method):
    assert petrel(POOL, method).stderr == ""
    assert sorted(map(int, bucket.get("log").split())) == list(range(100))
    assert not spools(run)


def test_a_child_that_is_not_waited_for_and_a_grandchild(petrel, bucket):
    code = """
        import subprocess
        script = "import sys, time; log = open(sys.argv[1], 'w', 1); print('line', file=log); print(flush=True);"
        command = [sys.executable, "-c", script + "time.sleep(60)"]
        child = subprocess.Popen([*command, ROOT + "/child"], stdout=subprocess.PIPE)
        child.stdout.readline()
        subprocess.run(["sh", "-c", '"$@" 2>&1; true', "sh", sys.executable, "-c",
                        script + "import os; os.kill(os.getpid(), 9)", ROOT + "/grandchild"], capture_output=True)
        child.terminate()
    """
    assert petrel(code).stderr == ""
    assert bucket.get("child") == bucket.get("grandchild") == b"line\n"


def test_a_restarted_worker_comes_after_the_dead_one(petrel, bucket):
    code = """
        import subprocess
        script = "import os, sys; log = open(sys.argv[1], 'a', 1); print(sys.argv[2], file=log);"
        subprocess.run([sys.executable, "-c", script + "os.kill(os.getpid(), 15)", ROOT + "/log", "first"])
        subprocess.run([sys.executable, "-c", script, ROOT + "/log", "second"])
    """
    assert petrel(code).stderr == ""
    assert bucket.get("log") == b"first\nsecond\n"


def test_the_parent_reads_and_deletes_after_its_child_has_written(petrel, bucket):
    code = """
killed("log = open(ROOT + '/a', 'w', 1); print('a', file=log)")
print(open(ROOT + "/a").read(), end="")
killed("log = open(ROOT + '/a', 'a', 1); print('b', file=log)", signal.SIGKILL)
os.remove(ROOT + "/a")
"""
    result = petrel(KILLED + code)
    assert (result.stdout, result.stderr, bucket.keys()) == ("a\n", "", [])


def test_flushed_binary_files_arrive_and_half_a_checkpoint_replaces_nothing(petrel, run, bucket):
    for name in ("flushed", "raw-flushed", "half", "more", "untouched"):
        bucket.put(name, b"previous")
    code = """
killed('''
modes = {"flushed": "wb", "half": "wb", "half-new": "wb", "more": "wb", "untouched": "wb", "exclusive": "xb"}
files = {name: open(f"{ROOT}/{name}", mode) for name, mode in modes.items()}
for name in ("flushed", "more", "exclusive"):
    files[name].write(b"record"), files[name].flush()
for name in ("half", "half-new", "more"):
    files[name].write(bytes(1_000_000))
raw = open(ROOT + "/raw", "wb", 0)
raw.write(b"record")
again = open(ROOT + "/raw-flushed", "wb", 0)
again.write(b"record"), again.flush()
''')
"""
    said = petrel(KILLED + code).stderr
    assert {key: bucket.get(key) for key in bucket.files()} == {
        **dict.fromkeys(("flushed", "exclusive", "raw", "raw-flushed"), b"record"),
        **dict.fromkeys(("half", "more", "untouched"), b"previous"),
    }
    for name in ("half", "half-new", "more"):
        assert f"died while writing {bucket.url}/{name}; not sent" in said
    assert f"{bucket.url}/untouched, which stays as it was" in said and f"{bucket.url}/flushed" not in said
    assert len(spools(run)) == 3 and "an earlier process" not in said


def test_in_strict_mode_a_file_that_is_held_back_fails_the_parent(petrel, bucket):
    code = """killed("file = open(ROOT + '/a', 'wb'); file.write(bytes(1_000_000))")"""
    assert petrel(KILLED + code, env={"AUTOPATCH_STRICT": 1}, check=False).returncode == 1
    assert bucket.keys() == []


def test_as_much_of_an_unflushed_log_arrives_as_on_a_disk(petrel, run, bucket):
    code = """
for path in "local", ROOT + "/log":
    killed("log = open(path, 'w'); [print('x' * 49, file=log) for _ in range(4000)]")
"""
    petrel(KILLED + code)
    assert bucket.get("log") == (run.cwd / "local").read_bytes() != b""


def test_what_a_child_wrote_through_a_mapping_after_its_last_upload(petrel, bucket):
    code = """
killed('''
import mmap
file = open(ROOT + "/map", "w+b")
file.write(bytes(8)), file.flush()
mapped = mmap.mmap(file.fileno(), 8)
mapped[:4] = b"AAAA"
os.fsync(file.fileno())
mapped[4:] = b"BBBB"
''')
"""
    assert petrel(KILLED + code).stderr == ""
    assert bucket.get("map") == b"AAAABBBB"


def test_a_dead_child_that_nobody_has_waited_for_does_not_undo_a_delete(petrel, bucket):
    code = """
        import shutil
        if not (pid := os.fork()):
            print("line", file=(log := open(ROOT + "/tmp/log", "w")), flush=True)
            os.kill(os.getpid(), 15)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        shutil.rmtree(ROOT + "/tmp")
    """
    assert petrel(code).stderr == ""
    assert bucket.keys() == []


@pytest.mark.parametrize("writes_more", [False, True])
def test_a_child_appends_below_a_header_and_overwriting_that_is_not_silent(petrel, bucket, writes_more):
    bucket.put("log", b"the run before")
    code = f"""
        import subprocess
        with open(ROOT + "/log", "w") as log:
            print("head", file=log, flush=True)
            subprocess.run([sys.executable, "-c", f"print('child', file=open('{{ROOT}}/log', 'a'))"])
            log.write("parent\\n" * {writes_more})
    """
    assert ("overwriting what another process has appended" in petrel(code).stderr) == writes_more
    assert bucket.get("log") == (b"head\nparent\n" if writes_more else b"head\nchild\n")


def test_truncating_its_own_appends_is_not_taken_for_overwriting(petrel, bucket):
    bucket.put("log", b"one\n")
    code = """
        with open(ROOT + "/log", "a") as log:
            print("two", file=log, flush=True)
            log.truncate(6)
    """
    assert petrel(code).stderr == ""
    assert bucket.get("log") == b"one\ntw"


def test_the_parent_fails_if_it_cannot_send(petrel, run, bucket, proxy):
    proxy.spoil("put", s3_error(403, "AccessDenied"))
    result = petrel(KILLED + """killed("log = open(ROOT + '/a', 'w', 1); print('a', file=log)")""", check=False)
    assert result.returncode == 1 and "autopatch recover" in result.stderr and bucket.keys() == []
    run(["-m", "autopatch", "recover"])
    assert bucket.get("a") == b"a\n"


def test_an_append_that_the_child_saw_fail_and_repeated_is_not_sent_again(petrel, bucket, proxy):
    proxy.spoil("put", s3_error(403, "AccessDenied"))
    code = """
killed('''
for attempt in range(2):
    try:
        with open(ROOT + "/log", "a") as log:
            log.write("once")
    except OSError:
        pass
''')
"""
    petrel(KILLED + code)
    assert bucket.get("log") == b"once"


@pytest.mark.parametrize("job", ["os.path.exists(ROOT + '/b')", POOL], ids=["reader", "pool"])
def test_the_next_job_tells_of_what_it_finds_in_one_line_and_leaves_it(petrel, bucket, job):
    code = "logs = [open(f'{ROOT}/{name}', 'w', 1) for name in 'ab']\nfor log in logs: print(file=log)\n"
    petrel(code + "os.kill(os.getpid(), 9)", check=False)
    (line,) = petrel(job, "fork").stderr.splitlines()
    assert "`autopatch recover`" in line
    assert not {"a", "b"} & set(bucket.keys())


def test_a_program_that_outlives_the_job_with_its_file_is_named(petrel, bucket):
    code = """
        import subprocess
        subprocess.Popen(["sleep", "2"], stdout=open(ROOT + "/out", "w"), stderr=subprocess.DEVNULL)
    """
    assert f"another process still has {bucket.url}/out open" in petrel(code).stderr
    assert bucket.keys() == ["out"]


def test_a_process_whose_children_use_no_bucket_imports_no_client_and_makes_no_folder(run):
    code = """
        import os, subprocess, sys
        from autopatch.base import shutdown
        subprocess.run(["false"])
        shutdown.at_exit(lambda: print("botocore" in sys.modules), order=9)
    """
    assert run(code, features="petrel").stdout == "False\n"
    assert not run.cache.exists()
