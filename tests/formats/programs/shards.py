import os
import sys
import threading
from pathlib import Path

import torch
import torchvision
import webdataset as wds

ROOT = os.environ["ROOT"]
KEPT = []


def write_shards():
    os.makedirs(ROOT, exist_ok=True)
    with wds.ShardWriter(f"{ROOT}/%02d.tar", maxcount=2, verbose=0) as writer:
        for number in range(6):
            writer.write({"__key__": str(number), "cls": number})


def labels(urls, workers=0, **options):
    dataset = wds.WebDataset(urls, shardshuffle=False, **options).decode().to_tuple("cls")
    return sorted(label for (label,) in torch.utils.data.DataLoader(dataset, None, num_workers=workers))


def use_webdataset():
    write_shards()
    pattern = ROOT + "/{00..02}.tar"
    print(labels(pattern, workers=2), labels(str(Path(pattern))), labels(os.path.abspath(pattern)))
    with wds.TarWriter(f"{ROOT}/packed.tar.gz") as writer:
        writer.write({"__key__": "a", "cls": 9})
    print(labels([f"{ROOT}/packed.tar.gz"], cache_dir="."))
    shards = wds.ResampledShards(pattern, nshards=4)
    print(len(list(wds.DataPipeline(shards, wds.tarfile_to_samples()))))
    try:
        labels(ROOT + "/{00..03}.tar")
    except FileNotFoundError as error:
        print(error.filename == f"{ROOT}/03.tar")


def read_shuffled_shards(chooser):
    """Prints how many shards it has waited for."""
    for number in range(12):
        with wds.TarWriter(f"{ROOT}/{number:02d}.tar") as writer:
            writer.write({"__key__": str(number), "cls": number, "bin": bytes(300_000)})
    waits, log = set(), []
    sys.addaudithook(
        lambda event, args: (
            event == "http.client.send"
            and threading.current_thread() is threading.main_thread()
            and waits.add(bytes(args[1]).split()[1])
        )
    )

    def own_stage(shards):
        for shard in shards:
            log.append("chosen")
            yield shard

    shards = [wds.SimpleShardList(ROOT + "/{00..11}.tar"), wds.split_by_worker, wds.detshuffle(seed=3)]
    for sample in wds.DataPipeline(*shards, *[own_stage] * (chooser == "own"), wds.tarfile_to_samples()):
        log.append(sample["__key__"])
    print(*log)
    print(len(waits), file=sys.stderr)


def read_image_folder():
    for number in range(40):
        os.makedirs(folder := f"{ROOT}/class{number % 2}", exist_ok=True)
        torchvision.io.write_png(torch.full((3, 4, 4), number, dtype=torch.uint8), f"{folder}/{number}.png")
    dataset = torchvision.datasets.ImageFolder(ROOT, loader=torchvision.io.decode_image)
    waits = []
    sys.addaudithook(lambda event, _: event == "http.client.send" and waits.append(threading.current_thread().name))
    torch.manual_seed(0)
    for images, labels in torch.utils.data.DataLoader(dataset, 8, shuffle=True):
        print(images[:, 0, 0, 0].tolist(), labels.tolist())
    assert waits.count("MainThread") <= 3


def read_carelessly(pattern, kind):
    options = {"handler": wds.ignore_and_continue}
    if kind == "dataset":
        dataset = wds.WebDataset(f"{ROOT}/{pattern}", shardshuffle=False, empty_check=False, **options)
    else:
        shards = wds.ResampledShards if kind == "resampled" else wds.SimpleShardList
        dataset = wds.DataPipeline(shards(f"{ROOT}/{pattern}"), wds.tarfile_to_samples(**options))
    print(len(list(dataset)))


def write_without_closing():
    KEPT.append(wds.TarWriter(f"{ROOT}/large.tar"))
    for number in range(64):
        KEPT[0].write({"__key__": str(number), "bin": bytes(2**18)})


def read_first_sample():
    print(next(iter(wds.WebDataset(f"{ROOT}/large.tar", shardshuffle=False)))["__key__"])
