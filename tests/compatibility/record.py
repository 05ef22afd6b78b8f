"""Let an old release die in the middle of its writes, and keep what it leaves on the node and in the bucket.

mkdir /tmp/old && git archive 2dd9daf | tar -x -C /tmp/old
python -m tests.compatibility.record /tmp/old tests/compatibility/data/2dd9daf
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.rigs.bucket import Bucket
from tests.rigs.proxy import Proxy, lose_answer, s3_error
from tests.rigs.runner import Runner
from tests.rigs.s3_server import S3Server

CLOSE = "with open(path, {!r}) as file: file.write({!r})"
DIE = "file = open(path, {!r}); file.write({!r}); file.flush(); os.kill(os.getpid(), 9)"
DIE_AFTER_SYNC = (
    "file = open(path, {!r}); file.write('sent '); file.flush(); os.fsync(file.fileno()); "
    "file.write('unsent'); file.flush(); os.kill(os.getpid(), 9)"
)
# What the object holds at first, the program, and what becomes of its upload.
CASES = {
    "refused-write": (b"old ", CLOSE.format("wb", bytes(range(256))), "refused"),
    "killed-write": (None, DIE.format("wb", b"unsent"), None),
    "killed-log": (b"old ", DIE_AFTER_SYNC.format("w"), None),
    "refused-append": (b"old ", CLOSE.format("a", "unsent"), "refused"),
    "killed-append": (b"old ", DIE_AFTER_SYNC.format("a"), None),
    "append-that-arrived": (b"old ", CLOSE.format("a", "once"), "killed at the answer"),
    "unfinished-upload": (b"old ", "shutil.copyfile('large', path)", "killed before the last request"),
}


def record(release, server, run, target, before, code, fate):
    bucket = Bucket(server.endpoint)
    if before:
        bucket.put("file", before)
    (run.cwd / "large").write_bytes(bytes(20_000_000))
    code = (
        f"import autopatch, os, shutil, sys\nassert autopatch.__file__.startswith({release!r})\npath = input()\n{code}"
    )
    with Proxy(server.endpoint) as proxy:
        run.env |= server.environment() | {"AWS_ENDPOINT_URL": proxy.endpoint, "PYTHONPATH": release}
        with run.start(code, features="petrel", stdin=subprocess.PIPE) as child:
            if fate == "refused":
                proxy.spoil("put", s3_error(403, "AccessDenied"))
            elif fate == "killed at the answer":
                proxy.spoil("put", lambda exchange: (child.kill(), child.wait(), lose_answer(exchange)))
            elif fate == "killed before the last request":
                proxy.spoil("complete", lambda exchange: child.kill())
            child.communicate(f"{bucket.url}/file\n")
    for folder in (*run.cache.glob("*/spool/*"), *run.cache.glob("*/uploads/*")):
        shutil.copytree(folder, target / folder.parent.name / folder.name)
    seen = {"bucket": bucket.name, "endpoint": proxy.endpoint, "object": None}
    seen["uploads"] = [each["UploadId"] for each in bucket.unfinished_uploads("file")]
    if bucket.files():
        answer = bucket.client.get_object(Bucket=bucket.name, Key="file")
        seen["object"] = {"Body": answer["Body"].read().decode(), "Metadata": answer["Metadata"]}
    (target / "server.json").write_text(json.dumps(seen, indent=2) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, S3Server(Path(scratch, "s3")) as server:
        for name, case in CASES.items():
            record(sys.argv[1], server, Runner(Path(scratch, name)), Path(sys.argv[2], name), *case)
