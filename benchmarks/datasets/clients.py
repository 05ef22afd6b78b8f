"""The contestants. Each makes a data set as its own users would, and lists the bucket before the clock starts."""

import io
import os
import shutil
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
import webdataset
from PIL import Image
from torchvision import datasets, transforms

from benchmarks.transfers import clients
from tests.rigs.s3_server import REGION, boto3_client

AUGMENT = transforms.Compose(
    [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.PILToTensor()]
)


def as_tensor(content):
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def decoded(content):
    return AUGMENT(Image.open(io.BytesIO(content)).convert("RGB"))


class Files(torch.utils.data.Dataset):
    def __init__(self, root):
        self.root, self.names = root, sorted(os.listdir(root))

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
        with open(os.path.join(self.root, self.names[index]), "rb") as file:
            return as_tensor(file.read())


class Disk(clients.Client):
    """What a script does on a disk. The files are in the page cache."""

    name = "a local disk"

    def connect(self):
        self.root = self.scratch.parent / "disk"

    def files(self, folder):
        return Files(f"{self.root}/{folder}")

    def images(self):
        return datasets.ImageFolder(f"{self.root}/images", AUGMENT)

    def shards(self):
        urls = [f"{self.root}/shards/{name}" for name in sorted(os.listdir(f"{self.root}/shards"))]
        return webdataset.WebDataset(urls, shardshuffle=100).map(lambda sample: (decoded(sample["jpg"]), 0))


class Autopatch(Disk):
    """The same script."""

    name, ttl = "autopatch", ""

    def connect(self):
        import autopatch

        os.environ |= {"AUTOPATCH_CACHE_DIR": str(self.scratch), "AUTOPATCH_CACHE_TTL": self.ttl}
        autopatch.enable("petrel")
        self.root = f"s3://{self.bucket}"
        os.listdir(self.root)

    def copy_tree(self, source, target):
        shutil.copytree(source, target)


class WithTtl(Autopatch):
    name, ttl = "autopatch with a TTL", "1h"


class Connector(clients.Client):
    name = "s3torchconnector"

    def connect(self):
        sys.path.append(str(clients.install_peers()[0]))
        import s3torchconnector

        self.library = s3torchconnector
        config = s3torchconnector.S3ClientConfig(force_path_style=True)
        self.options = {"region": REGION, "endpoint": self.endpoint, "s3client_config": config}

    def _mapped(self, folder, transform):
        dataset = self.library.S3MapDataset.from_prefix(self.url(folder + "/"), transform=transform, **self.options)
        len(dataset)  # it lists now
        return dataset

    def files(self, folder):
        return self._mapped(folder, lambda reader: as_tensor(reader.read()))

    def images(self):
        return self._mapped("images", lambda reader: (decoded(reader.read()), 0))

    def shards(self):
        dataset = self.library.S3IterableDataset.from_prefix(self.url("shards/"), enable_sharding=True, **self.options)
        return _Unpacked(dataset)


class _Unpacked(torch.utils.data.IterableDataset):
    def __init__(self, shards):
        self.shards = shards

    def __iter__(self):
        for reader in self.shards:
            with tarfile.open(fileobj=reader, mode="r|") as archive:
                yield from ((decoded(archive.extractfile(member).read()), 0) for member in archive)


class ThreadedBoto3(clients.Client):
    """A thread for each sample of a batch, by hand."""

    name = "boto3 with threads"

    def connect(self):
        self.lister = boto3_client(self.endpoint)

    def files(self, folder):
        pages = self.lister.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=folder + "/")
        self.keys = [each["Key"] for page in pages for each in page.get("Contents", ())]
        return self

    def __len__(self):
        return len(self.keys)

    def __getitems__(self, indices):
        client, pool = _client_and_pool(self.endpoint)
        bodies = pool.map(lambda at: client.get_object(Bucket=self.bucket, Key=self.keys[at])["Body"].read(), indices)
        return list(map(as_tensor, bodies))


@cache
def _client_and_pool(endpoint):
    """Only workers call it, so each has its own."""
    return boto3_client(endpoint), ThreadPoolExecutor(clients.THREADS)


class S3fs(clients.S3fs):
    def copy_tree(self, source, target):
        is_down, is_up = source.startswith("s3:"), target.startswith("s3:")
        copy = self.fs.copy if is_down and is_up else self.fs.get if is_down else self.fs.put
        copy(source, target, recursive=True)
