import json
import subprocess

import pytest

from tests.rigs.proxy import after, lose_answer, s3_error

DIE = "\nos.kill(os.getpid(), 9)"


@pytest.fixture
def recover(run):
    return lambda *args, **options: run(["-m", "autopatch", "recover"], *args, check=False, **options)


def spools(run):
    return list(run.cache.glob("*/spool/*"))


def test_a_failed_upload_is_listed_and_then_finished(petrel, run, bucket, proxy, recover):
    bucket.put("a", b"old")
    proxy.spoil("put", s3_error(403, "AccessDenied"))
    assert "autopatch recover" in petrel("with open(ROOT + '/a', 'wb') as file: file.write(b'new')", check=False).stderr
    assert "run `autopatch recover`" in petrel("open(ROOT + '/b', 'w').close()").stderr

    assert recover("--dry-run").stdout == f"{bucket.url}/a: would send 3 bytes\n"
    assert bucket.get("a") == b"old"
    elsewhere = recover(env={"AWS_ENDPOINT_URL": bucket.endpoint})
    assert elsewhere.returncode == 1 and f"it was meant for {proxy.endpoint}" in elsewhere.stdout
    assert recover().returncode == 0
    assert bucket.get("a") == b"new" and not spools(run)
    assert recover().stdout == "nothing to recover\n"


def test_what_a_killed_process_had_open(petrel, run, bucket, recover):
    for name in ("append.log", "text.log", "whole.pt", "newer.txt"):
        bucket.put(name, b"old ")
    code = """
modes = {"append.log": "a", "text.log": "w", "newer.txt": "w", "whole.pt": "wb", "fresh.pt": "wb", "empty": "wb"}
files = {name: open(f"{ROOT}/{name}", mode) for name, mode in modes.items()}
for name in modes.keys() - {"empty"}:
    os.write(files[name].fileno(), b"unsent")
"""
    petrel(code + DIE, check=False)
    bucket.put("newer.txt", b"theirs")
    result = recover()
    assert {key: bucket.get(key) for key in bucket.files()} == {
        "append.log": b"old unsent",
        "text.log": b"unsent",
        "fresh.pt": b"unsent",
        "whole.pt": b"old ",
        "newer.txt": b"theirs",
    }
    said = dict(line.removeprefix(f"{bucket.url}/").split(": ", 1) for line in result.stdout.splitlines())
    assert "may be incomplete" in said["fresh.pt"] and "had not closed" in said["whole.pt"]
    assert "the bucket has a newer object" in said["newer.txt"]
    assert result.returncode == 1
    assert [(each / "data").read_bytes() for each in spools(run)] == [b"unsent"] * 2


def test_of_two_unsent_versions_the_later_wins(petrel, bucket, proxy, recover):
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=2)
    for text in ("first", "second"):
        petrel(f"with open(ROOT + '/a', 'w') as file: file.write({text!r})", check=False)
    recover()
    assert bucket.get("a") == b"second"


def test_an_append_that_had_arrived_is_not_repeated(petrel, bucket, proxy, recover):
    with petrel.start(
        "input()\nwith open(ROOT + '/log', 'a') as file: file.write('once')", stdin=subprocess.PIPE
    ) as child:
        proxy.spoil("put", lambda exchange: (child.kill(), lose_answer(exchange)))
        child.communicate("\n")
    assert recover().returncode == 0
    assert bucket.get("log") == b"once"


def test_only_a_dead_process_loses_its_unfinished_upload(petrel, run, bucket, proxy, recover):
    (run.home / "source").write_bytes(bytes(20_000_000))
    while_alive = []
    code = "import shutil; input(); shutil.copyfile(os.path.expanduser('~/source'), ROOT + '/a')"
    with petrel.start(code, stdin=subprocess.PIPE) as process:
        proxy.spoil("complete", lambda exchange: (while_alive.append(recover().stdout), process.kill()))
        process.communicate("\n")
    assert while_alive == ["nothing to recover\n"] and len(bucket.unfinished_uploads("a")) == 1
    assert recover().stdout == f"{bucket.url}/a: aborted an unfinished upload\n"
    assert bucket.unfinished_uploads("a") == []


def test_a_writer_who_comes_in_between_wins(petrel, bucket, proxy, recover):
    petrel("file = open(ROOT + '/a', 'w', 1); print('unsent', file=file)" + DIE, check=False)
    proxy.spoil("put", after(lambda: bucket.put("a", b"theirs")))
    assert recover().returncode == 1
    assert bucket.get("a") == b"theirs"


@pytest.mark.parametrize("version", [1, 2])
def test_the_first_format_is_read_and_a_later_one_is_left(petrel, run, bucket, recover, version):
    petrel("open(ROOT + '/other', 'w').close()")
    folder = next(run.cache.glob("*/spool")) / "0123456789ab"
    folder.mkdir()
    (folder / "data").write_bytes(b"\0\0\0tail")
    state = {"location": f"{bucket.url}/a", "endpoint": run.env["AWS_ENDPOINT_URL"], "appends": True, "offset": 3}
    state |= {"expect": None, "sent": [3, 1], "closed": False, "log": True, "format": version}
    (folder / "state.json").write_text(json.dumps(state))
    result = recover()
    if version == 1:
        assert bucket.get("a") == b"tail"
    else:
        assert "needs a newer autopatch" in result.stdout and (folder / "data").exists()


def test_a_text_file_that_was_cut_short_is_called_so(petrel, bucket, recover):
    bucket.put("state.json", b'{"step": 1}')
    petrel("file = open(ROOT + '/state.json', 'w'); file.write('{\"ste'); file.flush()" + DIE, check=False)
    assert "may be incomplete" in recover("--dry-run").stdout and "may be incomplete" in recover().stdout
    assert bucket.get("state.json") == b'{"ste'


APPEND_MANY = "for _ in range(41):\n    with open(ROOT + '/log', 'a') as file: file.write(sys.argv[1])"


@pytest.mark.slow
@pytest.mark.parametrize("had_arrived", [True, False])
def test_an_append_arrives_once_however_many_came_after_it(petrel, bucket, proxy, recover, had_arrived):
    bucket.put("log", b"old ")
    code = "input()\nwith open(ROOT + '/log', 'a') as file: file.write('once')"
    with petrel.start(code, stdin=subprocess.PIPE) as child:
        proxy.spoil("put", lambda exchange: (had_arrived and exchange.forward(), child.kill()))
        child.communicate("\n")
    petrel(APPEND_MANY, "-")
    assert recover().returncode == 0
    assert bucket.get("log") == (b"old once" + b"-" * 41 if had_arrived else b"old " + b"-" * 41 + b"once")


@pytest.mark.slow
@pytest.mark.parametrize("had_arrived", [True, False])
def test_so_does_that_of_a_living_process_among_equal_lines(petrel, bucket, proxy, had_arrived):
    def overtake(exchange):
        if had_arrived:
            exchange.forward()
        petrel(APPEND_MANY, "-")
        exchange.hang_up(reset=True) if had_arrived else exchange.pass_on()

    proxy.spoil("put", overtake)
    petrel("with open(ROOT + '/log', 'a') as file: file.write('-')")
    assert bucket.get("log") == b"-" * 42


@pytest.mark.slow
@pytest.mark.parametrize("is_killed", [True, False])
def test_an_upload_whose_first_answer_was_lost_is_aborted(petrel, run, bucket, proxy, recover, is_killed):
    (run.cwd / "source").write_bytes(bytes(9_000_000))
    with petrel.start("import shutil; input(); shutil.copy('source', ROOT + '/a b')", stdin=subprocess.PIPE) as child:
        proxy.spoil("start", lambda exchange: (is_killed and child.kill(), lose_answer(exchange)))
        child.communicate("\n")
    theirs = bucket.client.create_multipart_upload(Bucket=bucket.name, Key="a b")["UploadId"]
    bucket.client.upload_part(Bucket=bucket.name, Key="a b", UploadId=theirs, PartNumber=1, Body=b"x")
    assert len(bucket.unfinished_uploads("a b")) == 2
    assert recover().stdout == f"{bucket.url}/a b: aborted an unfinished upload\n"
    assert [each["UploadId"] for each in bucket.unfinished_uploads("a b")] == [theirs]
    assert recover().stdout == "nothing to recover\n"
