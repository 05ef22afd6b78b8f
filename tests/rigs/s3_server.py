"""A real S3 server on loopback: MinIO if there is one, else moto."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
ACCESS_KEY = "dummykey"
SECRET_KEY = "dummysecret"
REGION = "us-east-1"
KMS_KEY = "dummy-kms-key"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def find_minio():
    return shutil.which("minio") or shutil.which("minio", path=TOOLS / "minio" / "bin")


def aws_environment(endpoint):
    """The standard variables for a server of ours."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def boto3_client(endpoint, **options):
    """A client that shares no code with autopatch."""
    import boto3
    from botocore.config import Config

    # Before it had these options, botocore sent a checksum only where one is required.
    checksums = {"request_checksum_calculation", "response_checksum_validation"} & Config.OPTION_DEFAULTS.keys()
    config = Config(max_pool_connections=32, proxies={}, **dict.fromkeys(checksums, "when_required"))
    return boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=ACCESS_KEY,
        aws_secret_access_key=SECRET_KEY,
        region_name=REGION,
        config=config,
        **options,
    )


def wait_until_up(process, url, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 90
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), direct.open(url, timeout=2):
            return
        time.sleep(0.05)
    process.kill()
    raise RuntimeError(f"the S3 server did not start:\n{log.read_text()}")


class S3Server:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.kind = "minio" if find_minio() else "moto"
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.kind == "minio":
            command = [find_minio(), "server", "--quiet", "--address", f"127.0.0.1:{self.port}"]
            command += ["--certs-dir", self.folder / "certs", self.folder / "data"]
            health = "/minio/health/cluster"
        else:
            command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]
            health = "/moto-api/"
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "AWS_EC2_METADATA_DISABLED": "true",
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{'A' * 43}=",
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_SCANNER_SPEED": "slowest",
            "MINIO_API_ODIRECT": "off",
        }
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        wait_until_up(self.process, self.endpoint + health, log)
        return self

    def environment(self):
        return aws_environment(self.endpoint)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()
