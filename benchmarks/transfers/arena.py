"""MinIO with a bucket, the slow link before it, and turns for the contestants."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.transfers.clients import install_peers
from tests.rigs.bucket import Bucket
from tests.rigs.s3_server import S3Server, aws_environment, find_minio, free_port


class Arena:
    def __init__(self, folder, bucket):
        self.folder, self.bucket = folder, bucket

    @contextlib.contextmanager
    def scratch(self):
        """Cold means an empty one."""
        path = tempfile.mkdtemp(dir=self.folder)
        yield path
        shutil.rmtree(path)

    def turn(self, kind, endpoint, scratch, case, *arguments):
        os.environ.update(aws_environment(endpoint), HOME=scratch)
        return case(kind(endpoint, self.bucket.name, scratch), *arguments)


def by_turns(kinds, rounds):
    """Each round starts with another."""
    return [kinds[(number + at) % len(kinds)] for number in range(rounds) for at in range(len(kinds))]


@contextlib.contextmanager
def arena_and_slow_link(kind=Arena):
    if not find_minio():
        sys.exit("this needs MinIO: put minio on PATH, or run scripts/test once")
    install_peers()
    port = free_port()
    with tempfile.TemporaryDirectory() as name, S3Server(Path(name, "server")) as server:
        command = [sys.executable, Path(__file__).with_name("slowlink.py"), str(port), str(server.port)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as link:
            try:
                link.stdout.readline()
                yield kind(Path(name), Bucket(server.endpoint)), f"http://127.0.0.1:{port}"
            finally:
                link.kill()
