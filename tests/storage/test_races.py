"""Folders as locks, renames as claims, and files that change under a copy."""

import json
import time
from pathlib import Path

import pytest

from tests.rigs.cases import Program
from tests.rigs.proxy import after, lose_answer, s3_error

PROGRAMS = Path(__file__).with_name("programs")
RACES = Program(__file__, "programs/races.py")

pytestmark = [pytest.mark.slow, pytest.mark.warm]

SHORT_LEASE = "from autopatch.storage.stores import objects; objects.LEASE_SECONDS = 2\n"


def winners(petrel, race, *args, losing="ENOENT"):
    found = json.loads(petrel(race, losing, *args).stdout)
    assert [turn for turn, _ in found] == list(range(10))
    return found


def contents(bucket):
    return {key: bucket.get(key) for key in bucket.files()}


def then(action):
    """A fault that lets the test do something between the server's work and its answer."""

    def fault(exchange):
        answer = exchange.forward()
        action()
        exchange.answer(*answer)

    return fault


def test_one_process_makes_a_folder(petrel, bucket):
    winners(petrel, RACES.make_a_folder, losing="EEXIST")
    assert bucket.keys() == [f"lock-{turn}/" for turn in range(10)]


@pytest.mark.parametrize(
    "fault",
    [lose_answer, s3_error(501, "NotImplemented"), s3_error(409, "ConditionalRequestConflict")],
    ids=["lost answer", "no conditions", "conflict"],
)
def test_the_only_process_that_makes_a_folder_wins(petrel, bucket, proxy, fault):
    proxy.spoil("put", fault)
    petrel("os.mkdir(ROOT + '/lock')")
    assert bucket.keys() == ["lock/"]


@pytest.mark.parametrize("inside", ["", "/file"], ids=["file", "folder"])
def test_one_process_claims_a_name_and_the_others_leave_no_copy(petrel, bucket, inside):
    for turn in range(10):
        bucket.put(f"queue/{turn}{inside}", b"task")
    found = winners(petrel, RACES.claim_a_name)
    assert contents(bucket) == {f"taken/{turn}-{me}{inside}": b"task" for turn, me in found}
    assert bucket.keys("queue") == ["queue/"]


@pytest.mark.parametrize("place", ["{ROOT}/", ""], ids=["from the bucket", "from a disk"])
def test_one_process_publishes_its_folder(petrel, bucket, place):
    found = winners(petrel, RACES.publish_a_folder, place.format(ROOT=bucket.url), losing="ENOTEMPTY")
    assert bucket.files("final/") == [f"{turn}/{me}" for turn, me in found]


def test_one_process_claims_a_file_for_its_disk(petrel, run, bucket):
    for turn in range(10):
        bucket.put(str(turn), b"task")
    found = winners(petrel, RACES.claim_for_the_disk)
    assert sorted(path.name for path in run.cwd.iterdir()) == [f"{turn}-{me}" for turn, me in found]
    assert bucket.keys() == []


@pytest.mark.parametrize("moved", ["old/log", "old"])
def test_what_is_written_after_the_copy_moves_too(petrel, bucket, proxy, moved):
    bucket.put("old/log", b"one\n")
    proxy.spoil("copy", then(lambda: (bucket.put("old/log", b"one\ntwo\n"), bucket.put("old/late", b"late"))))
    petrel(f"os.rename(ROOT + '/{moved}', ROOT + '/{moved.replace('old', 'new')}')")
    assert contents(bucket) == {"new/log": b"one\ntwo\n", "new/late" if moved == "old" else "old/late": b"late"}


@pytest.mark.parametrize("moved", ["old/log", "old"])
def test_what_is_written_after_the_download_moves_to_the_disk_too(petrel, run, bucket, proxy, moved):
    bucket.put("old/log", b"one\n")
    proxy.spoil("get", then(lambda: bucket.put("old/log", b"one\ntwo\n")))
    petrel(f"os.rename(ROOT + '/{moved}', 'local')")
    assert (run.cwd / moved.replace("old/log", "local").replace("old", "local/log")).read_bytes() == b"one\ntwo\n"
    assert bucket.files() == []


def test_an_append_just_before_the_delete_is_kept(petrel, bucket, proxy):
    append = "with open(ROOT + '/log', 'a') as log: print(sys.argv[1], file=log)"
    petrel(append, "one")
    appenders = []

    def append_now():
        before = len(proxy.of_kind("put"))
        appenders.append(petrel.start(append, "two"))
        while appenders[0].poll() is None and len(proxy.of_kind("put")) < before + 2:  # done, or trying again
            time.sleep(0.05)

    proxy.spoil("delete", after(append_now))
    petrel("os.rename(ROOT + '/log', ROOT + '/log.1')")
    assert appenders[0].communicate() == ("", "")
    assert contents(bucket) == {"log.1": b"one\n", "log": b"two\n"}


def test_a_log_that_is_rotated_under_appenders_loses_no_line(petrel, bucket):
    petrel(PROGRAMS / "rotated_log.py")
    assert set(b"".join(contents(bucket).values()).split()) == {b"first", *(b"%d" % line for line in range(60))}


def test_a_server_that_checks_a_delete_is_asked_to(petrel, bucket, proxy):
    bucket.put("a", b"first")

    def refuse(exchange):
        assert exchange.seen.headers["if-match"].strip('"') == etag.strip('"')
        bucket.put("a", b"second")
        s3_error(412, "PreconditionFailed")(exchange)

    etag = bucket.client.head_object(Bucket=bucket.name, Key="a")["ETag"]
    proxy.spoil("delete", refuse)
    petrel("os.rename(ROOT + '/a', ROOT + '/b')")
    assert contents(bucket) == {"b": b"second"}


def test_a_server_without_conditions_still_renames(petrel, bucket, proxy):
    petrel("with open(ROOT + '/a', 'a') as log: log.write('line')")

    def refuse_conditions(exchange):
        has_one = {"if-match", "if-none-match"} & exchange.seen.headers.keys()
        s3_error(501, "NotImplemented")(exchange) if has_one else exchange.pass_on()

    proxy.spoil("put delete", refuse_conditions, times=None)
    petrel("os.rename(ROOT + '/a', ROOT + '/b')")
    assert contents(bucket) == {"b": b"line"}


def test_lost_answers_in_the_rename_of_a_log_leave_nothing_behind(petrel, bucket, proxy):
    petrel("with open(ROOT + '/a', 'a') as log: log.write('line')")
    proxy.spoil("put", lose_answer)
    proxy.spoil("put", lose_answer, skip=1)
    proxy.spoil("delete", lose_answer)
    petrel("os.rename(ROOT + '/a', ROOT + '/b')")
    assert contents(bucket) == {"b": b"line"} and proxy.faults_done == 3


def test_what_a_killed_rename_leaves_is_hidden_and_does_not_last(petrel, bucket, proxy):
    petrel("with open(ROOT + '/run/log', 'a') as log: log.write('one')")
    with petrel.start("os.rename(ROOT + '/run/log', ROOT + '/log.1')") as process:
        proxy.spoil("delete", lambda exchange: process.kill())
    code = """
assert not os.path.exists(ROOT + "/run/log") and set(os.listdir(ROOT + "/run")) <= {"log"}
with open(ROOT + "/run/log", "a") as log:
    log.write("two")
os.rename(ROOT + "/run/log", ROOT + "/log.2")
os.rmdir(ROOT + "/run")
"""
    petrel(SHORT_LEASE + "from autopatch.storage import processes; processes.boot_id = lambda: 'another node'" + code)
    assert bucket.keys() == ["log.1", "log.2"] and contents(bucket) == {"log.1": b"one", "log.2": b"two"}


def test_a_rename_does_not_wait_for_a_dead_process_of_its_own_node(petrel, bucket, proxy):
    bucket.put("a", b"a")
    with petrel.start(rename := "os.rename(ROOT + '/a', ROOT + '/b')") as process:
        proxy.spoil("copy", lambda exchange: process.kill())
    assert petrel(SHORT_LEASE.replace("= 2", "= 3600") + rename).stderr == ""
    assert bucket.keys() == ["b"]


def test_a_long_rename_keeps_its_claim(petrel, bucket, proxy):
    bucket.put("task", b"task")
    rename = SHORT_LEASE + "os.rename(ROOT + '/task', ROOT + sys.argv[1])"
    rivals = []
    proxy.spoil("copy", after(lambda: (rivals.append(petrel.start(rename, "/rival")), time.sleep(6))))
    petrel(rename, "/first")
    assert "FileNotFoundError" in rivals[0].communicate()[1]
    assert bucket.keys() == ["first"]


def test_a_copy_of_an_object_that_keeps_being_replaced(petrel, bucket, proxy):
    bucket.put("a", b"0")
    proxy.spoil("copy", after(lambda: bucket.put("a", bucket.get("a") + b"1")), times=None)
    petrel("import shutil; shutil.copy(ROOT + '/a', ROOT + '/b')")
    assert bucket.get("b") == bucket.get("a")


def test_a_copy_of_an_object_that_has_just_been_deleted_names_it(petrel, bucket, proxy):
    bucket.put("a", b"0")
    proxy.spoil("copy", after(lambda: bucket.client.delete_object(Bucket=bucket.name, Key="a")))
    said = petrel("import shutil; shutil.copy(ROOT + '/a', ROOT + '/b')", check=False).stderr
    assert said.endswith(f"FileNotFoundError: [Errno 2] No such file or directory: '{bucket.url}/a'\n")


@pytest.mark.parametrize(
    "read",
    ["shutil.copy(url, 'b'); file = open('b', 'rb')", "file = open(url, 'r+b')", "file = open(os.open(url, 0), 'rb')"],
)
def test_a_download_of_an_object_that_is_replaced_gives_one_version(petrel, bucket, proxy, read):
    bucket.put("a", b"0" * 1_000_000)
    proxy.spoil("get", then(lambda: bucket.put("a", b"1" * 1_000_000)))
    assert petrel(f"import shutil\nurl = ROOT + '/a'\n{read}\nprint(set(file.read()))").stdout == "{49}\n"
