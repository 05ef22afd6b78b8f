import os
from pathlib import Path

import litdata
import torch
import webdataset as wds

ROOT = os.environ["ROOT"]


def square(number):
    return {"square": number * number}


def squares(folder, workers):
    loader = torch.utils.data.DataLoader(litdata.StreamingDataset(folder), None, num_workers=workers)
    return sorted(item["square"] for item in loader)


def use_every_spelling(disk):
    for root in (disk, f"{ROOT}/plain", f"lab:{ROOT}/cluster", "data", ROOT.replace("s3", "gs", 1) + "/gs"):
        litdata.optimize(square, list(range(10)), f"{root}/set", chunk_size=4, num_workers=1, start_method="fork")
        assert squares(f"{root}/set", workers=2) == squares(Path(root, "set"), workers=0) == [n * n for n in range(10)]

        with wds.TarWriter(f"{root}/a.tar") as writer:
            writer.write({"__key__": "a", "txt": root})
        assert [sample["txt"] for sample in wds.WebDataset(f"{root}/a.tar", shardshuffle=False).decode()] == [root]
