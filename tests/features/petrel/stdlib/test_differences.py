"""Where a bucket differs from a disk on purpose, as docs/bucket-vs-disk.md lists."""

import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.rigs.cases import Program
from tests.rigs.s3_server import aws_environment

pytestmark = pytest.mark.warm

REFUSALS = Program(__file__, "programs/refusals.py")
WRONG_KEY = Program(__file__, "programs/wrong_key.py")
PRELUDE = f"""
import errno, fcntl, glob, io, os, shutil, sys
from pathlib import Path
sys.path.append({str(REFUSALS.file.parent)!r})
from failing import fails
root = sys.argv[1]
"""


def play(run, url, code, **options):
    return run(PRELUDE + textwrap.dedent(code), url, features="petrel", **options)


def test_folders_are_prefixes(run, bucket):
    bucket.put("emptied/file", b"")
    code = """
        Path(root, "no/parent/file").write_text("x")
        os.rename(f"{root}/no/parent/file", f"{root}/nor/here")
        os.remove(f"{root}/emptied/file")
        os.mkdir(f"{root}/made")
        assert Path(root, "absent/../nor//here").read_text() == "x"
        os.chmod(f"{root}/nor/here", 0)
        os.chown(f"{root}/nor/here", 1, 1)
        assert os.stat(f"{root}/nor/here").st_mode == 0o100644
        os.utime(f"{root}/nor/here", (0, 12.5))
        fails(errno.ENOENT, os.utime, f"{root}/absent")
    """
    play(run, bucket.url, code)

    assert bucket.keys() == ["emptied/", "made/", "no/parent/", "nor/here"]
    assert bucket.client.head_object(Bucket=bucket.name, Key="nor/here")["Metadata"]["mtime"] == "12.500000000"


def refused(case, petrel, run, bucket):
    bucket.put("file", b"data")
    process = petrel(case)
    assert bucket.keys() == ["file"]
    assert not list(run.cwd.iterdir())
    return process


@pytest.mark.parametrize("case", REFUSALS.checks, ids=str)
def test_what_a_bucket_cannot_do_is_refused(petrel, run, bucket, case):
    refused(case, petrel, run, bucket)


def test_a_lock_gets_a_warning(petrel, run, bucket):
    process = refused(REFUSALS.lock, petrel, run, bucket)
    assert "a bucket has no locks" in process.stderr


def test_an_absent_bucket_is_named(petrel, run, bucket):
    process = refused(REFUSALS.use_an_absent_bucket, petrel, run, bucket)
    assert f"there is no bucket '{bucket.name}-absent'" in process.stderr


@pytest.fixture
def with_a_wrong_key(petrel, s3_server):
    if s3_server.kind == "moto":
        pytest.skip("moto accepts any key")
    return lambda case: petrel(case, env={"AWS_SECRET_ACCESS_KEY": "wrong"})


@pytest.mark.parametrize("case", WRONG_KEY.checks, ids=str)
def test_a_wrong_key_is_never_taken_for_an_absent_file(with_a_wrong_key, case):
    with_a_wrong_key(case)


def test_nor_is_it_hidden_by_ignore_errors(with_a_wrong_key):
    process = with_a_wrong_key(WRONG_KEY.delete_and_ignore_errors)
    assert "a folder was not deleted" in process.stderr


def test_rename_between_a_disk_and_a_bucket_moves(run, bucket):
    bucket.put("down/sub/file", b"down")
    code = """
        os.makedirs("up/empty")
        Path("up/file").write_text("up")
        os.utime("up/file", (1, 2))
        os.rename("up", f"{root}/up")
        os.rename(f"{root}/down", "down")
        assert os.path.getmtime(f"{root}/up/file") == 2
        fails(errno.ENOTEMPTY, os.rename, "down", f"{root}/up")
        fails(errno.EISDIR, os.rename, "down/sub/file", f"{root}/up")
        fails(errno.ENOENT, os.rename, f"{root}/up/file", "absent/file")
        fails(errno.EISDIR, os.rename, f"{root}/up/file", "down")
    """
    play(run, bucket.url, code)

    assert bucket.files() == ["up/file"]
    assert "up/empty/" in bucket.keys("up/")
    assert sorted(str(path.relative_to(run.cwd)) for path in run.cwd.rglob("*")) == [
        "down",
        "down/sub",
        "down/sub/file",
    ]


def test_a_file_that_is_still_being_written_is_not_moved_across(run, bucket):
    code = """
        for source, target in (("up", f"{root}/up"), (f"{root}/down", "down")):
            os.mkdir(source)
            with open(f"{source}/file", "w") as file:
                file.write("still in the buffer")
                assert "close it first" in fails(errno.EXDEV, os.rename, source, target)
                fails(errno.EXDEV, os.replace, file.name, target)
            with open(file.name):  # a reader loses nothing
                os.rename(source, target)
    """
    play(run, bucket.url, code)

    assert bucket.keys("up/f") + bucket.keys("down") == ["up/file"]
    assert bucket.get("up/file") == (run.cwd / "down" / "file").read_bytes() == b"still in the buffer"


def test_a_file_that_another_writer_replaced_is_stale(run, bucket):
    bucket.put("edited", b"old")
    bucket.put("read", bytes(20 * 2**20))
    code = """
        import subprocess
        editor, reader = open(f"{root}/edited", "r+b"), open(f"{root}/read", "rb")
        for file in (editor, reader):
            subprocess.run([sys.executable, "-c", f"with open({file.name!r}, 'w') as f: f.write('theirs')"], check=True)
        fails(errno.ESTALE, reader.read)
        editor.write(b"mine")
        print(fails(errno.ESTALE, editor.close))
    """
    message = play(run, bucket.url, code).stdout

    (kept,) = run.cache.glob("*/spool/*/data")
    assert str(kept) in message
    assert (kept.read_bytes(), bucket.get("edited")) == (b"mine", b"theirs")


def test_fsync_uploads_whatever_stands_for_the_descriptor(run, bucket):
    code = """
        import signal, tempfile
        files = []
        for name, form in (("number", lambda f: f.fileno()), ("file", lambda f: f.file), ("wrapper", lambda f: f)):
            files.append(file := tempfile.NamedTemporaryFile(buffering=0, dir=root, delete=False))
            file.write(name.encode())
            os.fsync(form(file))
        os.kill(os.getpid(), signal.SIGKILL)
    """
    process = play(run, bucket.url, code, check=False)

    assert process.returncode == -9, process.stderr
    assert sorted(map(bucket.get, bucket.keys())) == [b"file", b"number", b"wrapper"]


def test_a_reader_can_lock_a_file_that_this_process_writes(run, bucket):
    code = """
        with open(f"{root}/file", "w"), open(f"{root}/file") as reader:
            fcntl.flock(reader, fcntl.LOCK_EX | fcntl.LOCK_NB)
    """
    assert "a bucket has no locks" in play(run, bucket.url, code).stderr


def test_rmtree_removes_names_that_xml_cannot_carry(run, bucket):
    for name in ("\ufffe", "\uffff", "plain"):
        bucket.put(f"run/{name}", b"")

    play(run, bucket.url, "shutil.rmtree(f'{root}/run')")

    assert bucket.keys() == []


def test_a_walk_does_not_pass_through_a_stray_local_folder_into_the_buckets(run, bucket):
    bucket.put("precious", b"")
    (run.cwd / "s3:").mkdir()
    code = f"""
        assert [name for _, _, names in os.walk(".") for name in names] == []
        assert {bucket.name!r} in os.listdir("s3://")
    """
    play(run, bucket.url, code)


class OddKeys(BaseHTTPRequestHandler):
    """Lists keys that AWS and Ceph store and MinIO refuses. It can do nothing else."""

    keys = ("slashes//lost", "dots/../lost", "both/a", "both/a/lost")

    def do_HEAD(self):
        self.send_response(404)
        self.send_header("x-amz-request-id", "1")
        self.end_headers()

    def do_GET(self):
        prefix = parse_qs(urlsplit(self.path).query)["prefix"][0]
        fields = "<LastModified>2020-01-01T00:00:00Z</LastModified>"
        listed = "".join(
            f"<Contents><Key>{key}</Key>{fields}</Contents>" for key in self.keys if key.startswith(prefix)
        )
        body = f"<ListBucketResult>{listed}</ListBucketResult>".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_keys_that_listings_leave_out_are_reported_and_never_lost_in_a_move(run):
    code = """
        for name, listed in (("slashes", []), ("dots", []), ("both", ["a"])):
            assert os.listdir(f"{root}/{name}") == listed
            for move in (os.rename, shutil.move):
                assert "/lost" in fails(errno.EINVAL, move, f"{root}/{name}", "local")
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), OddKeys) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            process = play(run, "s3://odd", code, env=aws_environment(f"http://127.0.0.1:{server.server_port}"))
        finally:
            server.shutdown()

    assert process.stderr.count("no path can name") == 2
    assert "s3://odd/both/a is both a file and a folder" in process.stderr
    assert not list(run.cwd.iterdir())
