"""What is measured. Each case takes a client and returns an `Epoch` or a list of them, having checked the result."""

import re
import resource
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import torch
from torch.utils.data import DataLoader, IterableDataset

from benchmarks.datasets import data
from benchmarks.transfers.measuring import warm_memory
from tests.rigs.bucket import Bucket

BATCH, WORKERS = 32, 4


class Epoch(NamedTuple):
    rate: float  # files a second
    cpu: float  # the client's, in milliseconds for each file
    others_cpu: float  # the same for the rest of the machine: the server, the link and the kernel's own threads
    memory: float  # MiB that the largest worker had beyond this process


def _cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return time.process_time() + children.ru_utime + children.ru_stime, (user + nice + system + irq + softirq) / 100


def _measured(action):
    """`action` returns how many files it has read, and a worker's memory."""
    (own, machine), started = _cpu(), time.perf_counter()
    count, memory = action()
    seconds, own, machine = time.perf_counter() - started, _cpu()[0] - own, _cpu()[1] - machine
    return Epoch(count / seconds, 1000 * own / count, 1000 * max(machine - own, 0) / count, memory)


def _anonymous_mib():
    with open("/proc/self/status") as file:
        return int(re.search(r"RssAnon:\s+(\d+)", file.read())[1]) / 1024


def _epochs(dataset, numbers_in, count):
    warnings.filterwarnings("ignore", "This DataLoader will create")
    loader = DataLoader(
        dataset,
        batch_size=BATCH,
        shuffle=not isinstance(dataset, IterableDataset),
        num_workers=WORKERS,
        collate_fn=lambda samples: (torch.utils.data.default_collate(samples), _anonymous_mib()),
    )

    def epoch():
        seen, most, own = [], 0, _anonymous_mib()
        for batch, memory in loader:
            seen += numbers_in(batch, len(seen))
            most = max(most, memory - own)
        assert sorted(seen) == list(range(count))
        return count, most

    warm_memory(2**30 + count * data.FILE_SIZE)
    return [_measured(epoch) for _ in range(2)]


def files(client, folder="files", count=data.FILES):
    return _epochs(client.files(folder), lambda batch, _: batch[:, :8].clone().view(torch.int64)[:, 0].tolist(), count)


def many_files(client):
    return files(client, "many", 10 * data.FILES)


def _counted(batch, before):
    assert batch[0].shape[1:] == (3, 224, 224)
    return range(before, before + len(batch[0]))


def images(client):
    return _epochs(client.images(), _counted, data.IMAGES)


def shards(client):
    return _epochs(client.shards(), _counted, 2 * data.IMAGES)


def copy_tree(client, from_bucket, to_bucket):
    name = f"copies/{client.scratch.name}"
    source = client.url("tree") if from_bucket else str(client.scratch.parent / "disk" / "tree")
    target = client.url(name) if to_bucket else str(client.scratch / "copy")
    result = _measured(lambda: (client.copy_tree(source, target), (data.TREE_FILES, 0))[1])
    expected = {key.removeprefix("tree/"): content for key, content in data.tree()}
    if to_bucket:
        bucket = Bucket(client.endpoint, client.bucket)
        assert bucket.files(name + "/") == sorted(expected) and bucket.get(f"{name}/7/7.bin") == expected["7/7.bin"]
    else:
        assert {str(path.relative_to(target)): path.read_bytes() for path in Path(target).rglob("*.bin")} == expected
    return [result]
