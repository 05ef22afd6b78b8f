import contextlib
import errno
import re
import signal
import sqlite3

import pytest

from tests.rigs.cases import Program
from tests.rigs.proxy import after, s3_error
from tests.rigs.runner import messages

DATABASES = Program(__file__, "programs/databases.py")
KEY = "run/a.db"
pytestmark = pytest.mark.warm


def rows_in(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [value for (value,) in connection.execute("SELECT x FROM t")]


@pytest.fixture
def rows(bucket, tmp_path):
    def rows():
        assert bucket.files() == [KEY]
        (tmp_path / "fetched.db").write_bytes(bucket.get(KEY))
        return rows_in(tmp_path / "fetched.db")

    return rows


def spools(run):
    return list(run.cache.glob("*/spool/*"))


@pytest.mark.parametrize("case", DATABASES.checks, ids=str)
def test_as_on_a_disk(petrel, run, case):
    assert not messages(petrel(case))
    assert not spools(run)


@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_a_child_s_commits_arrive_and_its_open_transaction_does_not(petrel, run, rows, ending, journal):
    assert not messages(petrel(DATABASES.write_in_child, ending, journal))
    assert rows() == ["committed"]
    assert not spools(run)


@pytest.mark.parametrize("ending", ["close", "drop"])
def test_the_upload_does_not_wait_for_the_exit(petrel, rows, ending):
    assert petrel(DATABASES.write, ending, "wal", check=False).returncode == -signal.SIGKILL
    assert rows() == ["committed"]


@pytest.mark.parametrize("journal", ["delete", "wal", "memory"])
def test_a_transaction_that_is_open_at_exit(petrel, run, rows, journal):
    assert petrel(DATABASES.write, "exit", journal, warm=False).stderr == ""
    assert rows() == ["committed"]
    assert not spools(run)


def test_a_finalizer_may_still_commit(petrel, rows):
    petrel(DATABASES.write_in_finalizer, "__main__", warm=False)
    assert rows() == ["late"]


def test_a_commit_that_comes_too_late_fails_the_process(petrel, run, rows):
    result = petrel(DATABASES.write_in_finalizer, "os", check=False, warm=False)
    assert (result.returncode, "too late for an upload" in result.stderr) == (1, True)
    run(["-m", "autopatch", "recover"])
    assert rows() == ["late"]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_recover_sends_the_commits_of_a_killed_process(petrel, run, rows, journal):
    petrel(DATABASES.add_and_close)
    assert petrel(DATABASES.write, "kill", journal, check=False).returncode == -signal.SIGKILL
    assert "autopatch recover" in petrel("os.path.exists(ROOT + '/x')").stderr
    assert rows() == ["ours"]
    run(["-m", "autopatch", "recover"])
    assert rows() == ["ours", "committed"]
    assert not spools(run)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_the_workers_of_a_node_write_to_one_database(petrel, run, rows, journal):
    assert not messages(petrel(DATABASES.write_in_workers, journal))
    assert sorted(rows()) == list(range(20))
    assert not spools(run)


def test_readers_share_one_copy_and_upload_nothing(petrel, run, proxy):
    petrel(DATABASES.write, "exit", "wal")
    proxy.requests.clear()
    assert not messages(petrel(DATABASES.read_in_workers))
    assert {request.kind for request in proxy.requests} <= {"get", "head", "list"}
    assert not spools(run)


def test_another_writer_s_change_is_not_overwritten(petrel, bucket, proxy):
    petrel(DATABASES.write, "exit", "delete")
    proxy.spoil("put", after(lambda: bucket.put(KEY, b"theirs")))
    error = petrel(DATABASES.add_and_close, check=False).stderr
    assert error.startswith(f"{errno.ESTALE} ")
    assert rows_in(re.search(r"kept in (\S+),", error)[1]) == ["committed", "ours"]
    assert bucket.get(KEY) == b"theirs"


def test_a_failed_upload_at_exit_fails_the_process(petrel, run, proxy, rows):
    proxy.spoil("put", s3_error(403, "AccessDenied"))
    result = petrel(DATABASES.add_and_exit, check=False, warm=False)
    assert (result.returncode, "kept in" in result.stderr) == (1, True)
    run(["-m", "autopatch", "recover"])
    assert rows() == ["ours"]


def test_a_wal_in_the_bucket_is_not_passed_over_in_silence(petrel, bucket):
    bucket.put(KEY + "-wal", b"frames")
    assert "commits may be missing" in petrel(DATABASES.add_and_close).stderr
