"""Each fault ends in the right bytes or a clear error: no torn object, no lost one, no hang."""

import hashlib
import random
import signal
import subprocess
import threading

import pytest

from tests.rigs import proxy as faults
from tests.rigs.bucket import Bucket
from tests.rigs.proxy import s3_error
from tests.rigs.s3_server import SECRET_KEY, S3Server, find_minio

pytestmark = pytest.mark.warm

CONTENT = random.Random(0).randbytes(18_000_000)
IMPATIENT = (
    "import autopatch.storage.stores.s3.client as client; client._STALL_SECONDS = client._UNTRIED_STALL_SECONDS = 3\n"
)
# One request of every kind.
TOUR = """
import hashlib, random, shutil
content = random.Random(0).randbytes(18_000_000)
with open(ROOT + "/old/large", "wb") as file:
    file.write(content)
for text in ("one ", "two"):
    with open(ROOT + "/old/log", "a") as file:
        file.write(text)
with open(ROOT + "/old/lock", "x") as file:
    file.write("mine")
os.rename(ROOT + "/old", ROOT + "/new")
os.remove(ROOT + "/new/lock")
print(sorted(os.listdir(ROOT + "/new")), hashlib.sha256(open(ROOT + "/new/large", "rb").read()).hexdigest())
"""
EVERY_KIND = ["get", "head", "list", "put", "start", "part", "complete", "copy", "delete", "delete-many"]
PASSING = {
    "reset": (faults.reset_at_once, EVERY_KIND),
    "reset in the body": (faults.reset_in_body, ["get", "list", "complete", "copy"]),
    "short body": (faults.short_body, ["get", "list", "complete", "copy"]),
    "lost answer": (faults.lose_answer, [kind for kind in EVERY_KIND if kind != "start"]),
    "flipped byte": (faults.flip_a_byte, ["put", "part"]),
    "stall": (faults.stall, ["get", "part"]),
    "500": (s3_error(500, "InternalError"), EVERY_KIND),
    "503": (s3_error(503, "SlowDown"), EVERY_KIND),
    "error inside a 200": (s3_error(200, "InternalError"), ["complete", "copy", "delete-many"]),
    "expired credentials": (s3_error(400, "ExpiredToken"), EVERY_KIND),
}
QUICK = ("reset", "short body", "lost answer")


@pytest.mark.parametrize(
    "name", [pytest.param(each, marks=[pytest.mark.slow] * (each not in QUICK)) for each in PASSING]
)
def test_a_passing_fault_changes_nothing(petrel, run, bucket, proxy, name):
    fault, kinds = PASSING[name]
    for kind in kinds:
        # The first two GETs are those of the appends. Every small PUT with a body meets the fault too.
        proxy.spoil(kind, fault, skip=3 if kind == "get" else 0)
    if "put" in kinds and name != "flipped byte":
        proxy.spoil("put", fault, skip=1)
        proxy.spoil("put", fault, skip=1)
    result = petrel((IMPATIENT if name == "stall" else "") + TOUR)
    assert result.stdout == f"['large', 'log'] {hashlib.sha256(CONTENT).hexdigest()}\n"
    assert proxy.faults_done >= len(kinds)
    assert {key: bucket.get(key) for key in bucket.files()} == {"new/large": CONTENT, "new/log": b"one two"}
    assert bucket.unfinished_uploads("old/large") == [] and not list(run.cache.glob("*/spool/*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kinds", "fault", "said"),
    [
        ("part", faults.flip_a_byte, "answered 400"),
        ("part", faults.reset_at_once, "no answer from"),
        ("complete", s3_error(200, "InternalError"), "InternalError"),
        ("part complete", s3_error(400, "ExpiredToken"), "rejects the credentials"),
    ],
)
def test_a_lasting_fault_is_an_error_that_loses_nothing(petrel, run, bucket, proxy, kinds, fault, said):
    bucket.put("old/large", b"previous")
    proxy.spoil(kinds, fault, times=None)
    result = petrel(TOUR, env={"AWS_MAX_ATTEMPTS": 2, "AUTOPATCH_LOG": "debug"}, check=False)
    assert said in result.stderr.splitlines()[-1] and SECRET_KEY not in result.stderr
    assert bucket.get("old/large") == b"previous"
    proxy.mend()
    run(["-m", "autopatch", "recover"])
    assert bucket.get("old/large") == CONTENT and bucket.unfinished_uploads("old/large") == []


@pytest.mark.slow
@pytest.mark.skipif(not find_minio(), reason="moto forgets everything when it stops")
def test_a_server_that_restarts_during_an_upload_and_a_download(run, tmp_path):
    with S3Server(tmp_path / "server") as server, faults.Proxy(server.endpoint) as proxy:
        bucket, restarting = Bucket(server.endpoint), threading.Lock()

        def restart(exchange):
            with restarting:
                server.stop()
                server.start()
            exchange.hang_up(reset=True)

        proxy.spoil("part", restart, skip=1)
        proxy.spoil("get", restart, skip=4)
        environment = server.environment() | {"AWS_ENDPOINT_URL": proxy.endpoint}
        result = run(f"import os\nROOT = {bucket.url!r}\n{TOUR}", features="petrel", env=environment)
        assert hashlib.sha256(CONTENT).hexdigest() in result.stdout and proxy.faults_done == 2


def interrupted(petrel, proxy, code, number, kind, skip):
    """Signal the program while a request of its own hangs."""
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); input()\n"
    with petrel.start(prelude + code, stdin=subprocess.PIPE) as process:
        proxy.spoil(kind, lambda exchange: (process.send_signal(number), faults.stall(exchange)), skip=skip)
        try:
            process.communicate("\n", timeout=120)
        finally:
            process.kill()
    assert process.returncode == -number


SIGNALS = pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)


@pytest.mark.slow
@SIGNALS
def test_a_signal_during_an_upload_tears_nothing_and_loses_nothing(petrel, run, bucket, proxy, number):
    bucket.put("old/large", b"previous")
    interrupted(petrel, proxy, TOUR, number, "part", skip=1)
    assert bucket.get("old/large") == (CONTENT if number == signal.SIGINT else b"previous")  # it is sent at exit
    run(["-m", "autopatch", "recover"])
    assert bucket.get("old/large") == CONTENT and bucket.unfinished_uploads("old/large") == []


@pytest.mark.slow
@SIGNALS
@pytest.mark.parametrize(("kind", "skip"), [("copy", 5), ("delete-many", 0)])
def test_a_signal_during_a_rename_leaves_one_side_complete(petrel, bucket, proxy, number, kind, skip):
    files = {f"{index}": b"%d" % index * 1000 for index in range(20)}
    for name, content in files.items():
        bucket.put(f"old/{name}", content)
    interrupted(petrel, proxy, "os.rename(ROOT + '/old', ROOT + '/new')", number, kind, skip)
    old, new = ({name: bucket.get(side + name) for name in bucket.files(side)} for side in ("old/", "new/"))
    assert (old if kind == "copy" else new) == files
    assert old.items() <= files.items() and new.items() <= files.items()
