"""wandb and mlflow know their vendors' addresses, so they run where only our S3 server can be reached."""

import functools
import signal
import subprocess

import pytest

from tests.rigs import offline
from tests.rigs.cases import Program
from tests.rigs.petreloss import write_conf
from tests.rigs.proxy import s3_error
from tests.rigs.runner import messages

PROGRAM = Program(__file__, "programs/loggers.py")
QUIET = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
}


@pytest.fixture
def python(run, bucket, tmp_path):
    if not offline.is_possible():
        pytest.skip("needs user namespaces")
    run.env |= QUIET | {"TMPDIR": tmp_path}
    with offline.namespace(tmp_path / "python", int(run.env["AWS_ENDPOINT_URL"].rpartition(":")[2])) as script:
        yield script


@pytest.fixture
def isolated(run, bucket, python):
    run.env |= {"ROOT": f"{bucket.url}/run"}
    return functools.partial(run, features="petrel", python=python)


def only_petreloss(run, bucket):
    """A boto3 client of the library's own would find no server."""
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    run.env["AWS_ENDPOINT_URL"] = "http://127.0.0.1:9"


def content(bucket, ending):
    (key,) = [key for key in bucket.files() if key.endswith(ending)]
    return bucket.get(key)


def is_whole(bucket, name):
    records = content(bucket, f"run-{name}.wandb").count(f"loss of {name}".encode())
    return records >= 3 and content(bucket, f"-{name}/files/model.bin") == name.encode()


def left_on_the_node(run):
    return [*run.cwd.iterdir(), *run.cache.glob("*/spool/*"), *run.cache.glob("*/synced/*")]


def test_tensorboardx(compare, run, bucket, python):
    only_petreloss(run, bucket)
    compare(PROGRAM.tensorboardx, varying=r"tfevents.*", python=python)
    (unclosed,) = bucket.files("run/open/")
    assert b"never closed" in bucket.get(f"run/open/{unclosed}")


def test_mlflow(compare, python):
    compare(PROGRAM.mlflow_store, varying=r"[0-9a-f]{32}|\d{10,}", python=python)


def test_mlflow_with_lightning_a_mapped_folder_and_a_cluster(isolated, run, bucket):
    only_petreloss(run, bucket)
    done = isolated(PROGRAM.mlflow_default, env={"AUTOPATCH_PETREL_MAP": f"./mlruns={bucket.url}/run/beside"})
    found = {key.split("/")[1]: bucket.get(key).decode() for key in bucket.files() if key.endswith("name.txt")}
    assert found == {name: name for name in ("lightning", "beside", "plain", "cluster")}
    assert content(bucket, "params/unended") == b"1"
    assert not messages(done) and not left_on_the_node(run)


def test_mlflow_takes_no_outage_for_an_empty_folder(isolated, run, bucket):
    only_petreloss(run, bucket)
    env = {"AUTOPATCH_PETREL_MAP": "./mlruns=down:s3://bucket/mlruns"}
    assert "no answer from" in isolated("import mlflow; mlflow.get_tracking_uri()", env=env, check=False).stderr


def test_wandb_arrives_at_finish_and_after_an_exception(isolated, run, bucket, tmp_path):
    disk = isolated(PROGRAM.wandb_runs, features=None, env={"ROOT": tmp_path / "disk"}, check=False)
    done = isolated(PROGRAM.wandb_runs, check=False)
    assert done.stdout.splitlines()[:3] == disk.stdout.splitlines()[:3] == ["['finished', 'notes']", "True", "False"]
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr
    assert is_whole(bucket, "finished") and is_whole(bucket, "crashed")
    assert content(bucket, "-crashed/files/best.pt") == b"weights"
    on_disk = [path for path in tmp_path.glob("disk/wandb/**/*") if path.is_symlink() or path.is_file()]
    in_bucket = bucket.files("run/wandb/")
    assert sorted(name.rpartition("/")[2] for name in in_bucket) == sorted(path.name for path in on_disk)
    assert content(bucket, "wandb/latest-run").endswith(b"-crashed")
    assert not messages(done) and not left_on_the_node(run)


def test_wandb_in_a_mapped_folder_a_child_and_a_remote_working_directory(isolated, run, bucket):
    done = isolated(PROGRAM.wandb_everywhere, env={"AUTOPATCH_PETREL_MAP": f"./wandb={bucket.url}/mapped"})
    assert all(is_whole(bucket, name) for name in ("mapped", "forked", "inside"))
    folders = [key.partition("/offline-run")[0] for key in bucket.files() if key.endswith(".wandb")]
    assert folders == ["mapped", "run/child/wandb", "run/cwd/wandb"]
    assert not messages(done) and not left_on_the_node(run)


def test_a_killed_wandb_run_is_reported_and_recovered(isolated, run, bucket):
    assert isolated(PROGRAM.wandb_killed, check=False).returncode == -signal.SIGKILL
    later = isolated("import wandb; wandb.init()", env={"WANDB_DIR": f"{bucket.url}/later"})
    assert "run `autopatch recover`" in later.stderr
    assert any(name.endswith(".wandb") for name in bucket.files("later/"))
    run(["-m", "autopatch", "recover"])
    assert content(bucket, "files/last.bin") == b"last"
    assert b"last words" in content(bucket, "-killed/logs/debug.log")
    assert not left_on_the_node(run)


def test_a_wandb_run_that_cannot_be_sent_fails_and_is_kept(proxy, python, run, bucket):
    options = {"features": "petrel", "env": {"ROOT": bucket.url}, "python": python, "stdin": subprocess.PIPE}
    with run.start(PROGRAM.wandb_outage, **options) as process:
        assert "there is no bucket" in process.stdout.readline()
        assert process.stdout.readline() == "started\n"
        proxy.spoil("put", s3_error(403, "AccessDenied"), times=1000)
        _, stderr = process.communicate("\n")
    assert process.returncode == 1 and "for `autopatch recover` to send" in stderr
    proxy.mend()
    run(["-m", "autopatch", "recover"])
    assert is_whole(bucket, "stranded") and not left_on_the_node(run)
    assert sum(key.endswith(".png") for key in bucket.files()) == 70
