import os
from pathlib import Path

import torch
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
