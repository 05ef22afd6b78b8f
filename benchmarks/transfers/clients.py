"""The contestants. Each is made, and has made one request, before the clock starts."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import safetensors.torch
import torch

from tests.rigs.s3_server import REGION, boto3_client
from tests.rigs.tools import call, digest, made_once

_PEERS = Path(__file__).with_name("peers.txt")
_S3FS = "s3fs==2026.9.0"
THREADS, PART = 32, 8 * 2**20


def install_peers():
    """s3fs gets a folder of its own, because it needs its own botocore."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target"]
    python = sys.implementation.cache_tag
    return (
        made_once(f"peers-{digest(_PEERS)}-{python}", lambda folder: call(*pip, folder, "--no-deps", "-r", _PEERS)),
        made_once(f"{_S3FS.replace('==', '-')}-{python}", lambda folder: call(*pip, folder, _S3FS)),
    )


class Client:
    """Keys are relative to the bucket. `scratch` is an empty folder."""

    def __init__(self, endpoint, bucket, scratch):
        self.endpoint, self.bucket, self.scratch = endpoint, bucket, Path(scratch)
        self.connect()

    def url(self, key):
        return f"s3://{self.bucket}/{key}"


class Autopatch(Client):
    """The calls that a script makes on a disk, with no further arguments."""

    name, features = "autopatch", "petrel"

    def connect(self):
        import autopatch

        os.environ["AUTOPATCH_CACHE_DIR"] = str(self.scratch)
        autopatch.enable(self.features)
        self.read("tiny")

    def read(self, key):
        with open(self.url(key), "rb") as file:
            return file.read()

    def load(self, key):
        return torch.load(self.url(key))

    def save(self, state, key):
        torch.save(state, self.url(key))

    def load_safetensors(self, key):
        return safetensors.torch.load_file(self.url(key))

    def from_pretrained(self, kind, key):
        return kind.from_pretrained(self.url(key))


class AsyncSave(Autopatch):
    name, features = "async-save", "petrel,async-save"


class ThroughFiles(Client):
    """For clients that are fastest with whole files: download and map, or write and upload."""

    def fetched(self, key):
        path = self.scratch / Path(key).name
        self.download(key, str(path))
        return path

    def load(self, key):
        return torch.load(self.fetched(key), mmap=True)

    def load_safetensors(self, key):
        return safetensors.torch.load_file(self.fetched(key))

    def save(self, state, key):
        torch.save(state, self.scratch / "saved.pt")
        self.upload(str(self.scratch / "saved.pt"), key)


class Boto3(ThroughFiles):
    name = "boto3"

    def connect(self):
        from boto3.s3.transfer import TransferConfig

        self.client = boto3_client(self.endpoint)
        self.config = TransferConfig(max_concurrency=THREADS, io_chunksize=2**20, preferred_transfer_client="classic")
        self.fetched("tiny")

    def download(self, key, path):
        self.client.download_file(self.bucket, key, path, Config=self.config)

    def upload(self, path, key):
        self.client.upload_file(path, self.bucket, key, Config=self.config)

    def from_pretrained(self, kind, key):
        keys = [each["Key"] for each in self.client.list_objects_v2(Bucket=self.bucket, Prefix=f"{key}/")["Contents"]]
        with ThreadPoolExecutor(len(keys)) as pool:
            list(pool.map(self.fetched, keys))
        return kind.from_pretrained(self.scratch)


class S3fs(ThroughFiles):
    name = "s3fs"

    def connect(self):
        for module in [name for name in sys.modules if name.startswith(("botocore", "boto3"))]:
            del sys.modules[module]
        sys.path.insert(0, str(install_peers()[1]))
        import s3fs

        options = {"max_pool_connections": THREADS, "request_checksum_calculation": "when_required"}
        self.options = {"endpoint_url": self.endpoint, "config_kwargs": options, "max_concurrency": THREADS}
        self.filesystem = s3fs.S3FileSystem
        self.first = self.fs  # a forked worker would otherwise finalize it, and spend its time on errors
        self.read("tiny")

    @property
    def fs(self):
        return self.filesystem(**self.options)  # cached for each process

    def read(self, key):
        return self.fs.cat_file(self.url(key), max_concurrency=1)  # one request; its `open` makes two

    def download(self, key, path):
        self.fs.get_file(self.url(key), path, chunksize=PART)

    def upload(self, path, key):
        self.fs.put_file(path, self.url(key), chunksize=PART)


class Connector(Client):
    name = "s3torchconnector"

    def connect(self):
        sys.path.append(str(install_peers()[0]))
        from s3torchconnector import S3Checkpoint, S3ClientConfig

        config = S3ClientConfig(force_path_style=True, part_size=PART)
        self.checkpoint = S3Checkpoint(REGION, endpoint=self.endpoint, s3client_config=config)
        with self.checkpoint.reader(self.url("tiny")) as reader:
            reader.read()

    def load(self, key):
        with self.checkpoint.reader(self.url(key)) as reader:
            return torch.load(reader)

    def save(self, state, key):
        with self.checkpoint.writer(self.url(key)) as writer:
            torch.save(state, writer)


class Runai(Client):
    name = "Run:ai streamer"

    def connect(self):
        sys.path.append(str(install_peers()[0]))
        os.environ |= {"RUNAI_STREAMER_S3_USE_VIRTUAL_ADDRESSING": "0", "RUNAI_STREAMER_CONCURRENCY": str(THREADS)}
        os.environ["RUNAI_STREAMER_S3_ENDPOINT"] = self.endpoint
        from runai_model_streamer import SafetensorsStreamer

        self.streamer = SafetensorsStreamer().__enter__()
        self.load_safetensors("tiny.safetensors")

    def load_safetensors(self, key):
        self.streamer.stream_file(self.url(key))
        return {name: tensor.clone() for name, tensor in self.streamer.get_tensors()}  # it reuses its buffer
