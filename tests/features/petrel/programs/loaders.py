"""Data sets as people write them. Each is read from a disk and then from the bucket, with the same seeds.

The reading on the disk makes up each file as it is asked for, and those are then copied to the bucket.
"""

import collections
import dataclasses
import hashlib
import io
import os
import pickle
import random
import shutil
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, Dataset, IterableDataset, Subset

ROOT, DISK = os.environ["ROOT"] + "/data", os.path.abspath("data")
N = 96
NAMES = [hashlib.md5(b"%d" % number).hexdigest()[:10] for number in range(N)]
IDS = random.Random(0).sample(range(10**6), N)
CLASSES = ["cat", "dog", "newt"]


def note_wait(event, arguments):
    """A request that the reading thread sends by itself is one that it waits for."""
    if event == "http.client.send" and os.path.exists("waits") and "autopatch" not in threading.current_thread().name:
        with open("waits", "a") as file:
            file.write(".")


sys.addaudithook(note_wait)


def made(path):
    if str(path).startswith(DISK) and not os.path.exists(path):
        pixels = np.random.default_rng(list(str(path)[len(DISK) :].encode())).integers(0, 256, (40, 40, 3), np.uint8)
        content = io.BytesIO()
        if str(path).endswith(".npy"):
            np.save(content, pixels)
        elif str(path).endswith(".pt"):
            torch.save(torch.from_numpy(pixels), content)
        else:
            Image.fromarray(pixels).save(content, "PNG")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        Path(path).write_bytes(content.getvalue())
    return path


def read(path):
    with open(made(path), "rb") as file:
        return hashlib.md5(file.read()).hexdigest()


class Samples(Dataset):
    """`load(self, index)` stands for the body of `__getitem__`, and the keywords for its attributes."""

    def __init__(self, load, length=N, **attributes):
        vars(self).update(attributes, load=load, length=length)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return (
            self.load(self, index),
            str(index),
            threading.current_thread().name,
            random.random(),
            torch.rand(1).item(),
        )


def by_name(self, index):
    return read(os.path.join(self.root, self.names[index]))


def names(root, folder="images"):
    return Samples(by_name, root=f"{root}/{folder}", names=[f"{name}.jpg" for name in NAMES])


@dataclasses.dataclass(slots=True)
class Slotted:
    name: str


@dataclasses.dataclass
class Row:
    label: int
    file: Path


class Script(Dataset):
    def __init__(self, root):
        self.root = root

    def __len__(self):
        return N

    def __getitem__(self, i):
        return read(f"{self.root}/{NAMES[i]}.jpg")


class Wrapper(Dataset):
    def __init__(self, inner):
        self.inner = inner

    def __len__(self):
        return len(self.inner)

    def __getitem__(self, i):
        return self.inner[i]


class Batched(Script):
    def __getitems__(self, indices):
        assert type(indices) is list
        return [read(f"{self.root}/{NAMES[i]}.jpg") + read(f"{self.root}/{NAMES[i]}.txt") for i in indices]


class Files(IterableDataset):
    def __init__(self, root, shuffles):
        self.files, self.shuffles = [f"{root}/{name}.jpg" for name in NAMES], shuffles

    def __iter__(self):
        files, worker = self.files, torch.utils.data.get_worker_info()
        if self.shuffles:
            files = random.sample(files, len(files))
        for position, file in enumerate(files):
            if not worker or position % worker.num_workers == worker.id:
                yield read(file), random.random()


def frame():
    columns = {"id": IDS, "name": NAMES, "label": [CLASSES[n % 3] for n in range(N)], "score": 0.5}
    return pd.DataFrame(columns, index=np.arange(N)[::-1])


def order():
    return random.Random(1).sample(range(N), N)


def pickled(root):
    """As mmengine's data sets keep their samples."""

    def load(self, i):
        start = self.data_address[i - 1] if i else 0
        return read(pickle.loads(self.data_bytes[start : self.data_address[i]])["img_path"])

    rows = [pickle.dumps({"id": n, "img_path": f"{root}/{NAMES[n]}.jpg", "boxes": [0.5] * n}) for n in range(N)]
    content, ends = np.frombuffer(b"".join(rows), np.uint8), np.cumsum([len(row) for row in rows])
    return Samples(load, data_bytes=content, data_address=ends)


class Ids(IterableDataset):
    def __init__(self, root):
        self.root, self.df = root, frame()

    def __iter__(self):
        return (read(f"{self.root}/{row.id:07d}.jpg") for row in self.df.itertuples())


def look_first(self, index):
    path = made(Path(self.root, self.names[index]))
    assert os.path.exists(path) and path.is_file() and not path.is_dir() and os.path.realpath(path)
    return os.path.getsize(path), read(path), read(path)


def with_reader(reader, suffix):
    def load(self, index):
        return int(np.asarray(reader(made(f"{self.root}/{self.names[index]}{suffix}"))).sum())

    return lambda root: Samples(load, root=root, names=NAMES)


SHAPES = {
    "names": names,
    "image_folder": lambda root: Samples(
        lambda self, i: read(self.samples[i][0]),
        samples=[(f"{root}/{CLASSES[n * 3 // N]}/{NAMES[n]}.jpg", n * 3 // N) for n in range(N)],
    ),
    "tuples": lambda root: Samples(
        lambda self, i: read(os.path.join(root, *self.rows[i])),
        rows=[(CLASSES[n % 3], f"{NAMES[n]}.jpg") for n in range(N)],
    ),
    "dicts": lambda root: Samples(
        lambda self, i: read(f"{root}/{self.rows[i]['image']['file']}"),
        rows=[{"id": n, "image": {"file": f"./a b/{NAMES[n]}.jpg"}} for n in range(N)],
    ),
    "objects": lambda root: Samples(
        lambda self, i: read(self.rows[i].file), rows=[Row(0, Path(root, f"{name}.jpg")) for name in NAMES]
    ),
    "array": lambda root: Samples(
        lambda self, i: read(f"{root}/{self.names[i].decode()}.jpg"), names=np.array(NAMES, dtype="S")
    ),
    "tensor": lambda root: Samples(lambda self, i: read(f"{root}/{int(self.ids[i])}.jpg"), ids=torch.tensor(IDS)),
    "iloc": lambda root: Samples(
        lambda self, i: read(f"{root}/{self.df.iloc[i].label}/{self.df.iloc[i]['name']}.jpg"), df=frame()
    ),
    "loc": lambda root: Samples(lambda self, i: read(f"{root}/COCO_{self.df.loc[i, 'id']:012d}.jpg"), df=frame()),
    "column": lambda root: Samples(lambda self, i: read(f"{root}/{self.names[i]}.jpg"), names=frame()["name"].values),
    "arrow": lambda root: Samples(
        lambda self, i: read(f"{root}/{self.table['name'][i]}.jpg"), table=pa.table({"name": NAMES})
    ),
    "index": lambda root: Samples(lambda self, i: read(f"{root}/train1/{i}.jpg")),
    "padded_index": lambda root: Samples(lambda self, i: read(f"{root}/frame_{i + 1:05d}.jpg")),
    "two_look_ups": lambda root: Samples(
        lambda self, i: read(f"{root}/{self.images[self.ids[i]]['file_name']}"),
        ids=IDS,
        images={id_: {"file_name": f"{name}.jpg"} for id_, name in zip(IDS, NAMES, strict=True)},
    ),
    "class_names": lambda root: Samples(
        lambda self, i: read(f"{root}/{self.classes[self.rows[i][1]]}/{self.rows[i][0]}.jpg"),
        rows=[(NAMES[n], n % 3) for n in range(N)],
        classes=CLASSES,
    ),
    "globals": Script,
    "lines": lambda root: Samples(
        lambda self, i: read(f"{root}/{self.lines[i].split()[0]}"),
        lines=[f"{NAMES[n]}.jpg {n % 7}\n" for n in range(N)],
    ),
    "slots": lambda root: Samples(lambda self, i: read(f"{root}/{self.rows[i].name}"), rows=list(map(Slotted, NAMES))),
    "frame_index": lambda root: Samples(
        lambda self, i: read(f"{root}/{self.df.index[i]}"),
        df=pd.DataFrame(np.random.default_rng(0).choice([-1, 1], (N, 40)), index=NAMES),
    ),
    "padded_text": lambda root: Samples(
        lambda self, i: read(f"{root}/{self.ids[i].zfill(6)}.jpg"), ids=[str(n**2) for n in range(N)]
    ),
    "next_frame": lambda root: Samples(lambda self, i: read(f"{root}/{self.names[i + 1]}"), N - 1, names=NAMES),
    "captions": lambda root: Samples(lambda self, i: read(f"{root}/{self.names[i // 5]}"), names=NAMES),
    "own_indices": lambda root: Samples(
        lambda self, i: self.inner[self.picked[i]], inner=Subset(names(root), order()), picked=order()
    ),
    "pickled": pickled,
    "iterable_ids": Ids,
    "image_and_label": lambda root: Samples(
        lambda self, i: (read(self.files[i]), read(self.files[i].replace("images", "labels").replace(".jpg", ".txt"))),
        files=[f"{root}/images/{CLASSES[n % 3]}/{NAMES[n]}.jpg" for n in range(N)],
    ),
    "frames": lambda root: Samples(
        lambda self, i: [read(f"{root}/{self.clips[i]}/{k:03d}.jpg") for k in range(4)], length=48, clips=NAMES
    ),
    "subset": lambda root: Subset(names(root), np.array(order())),
    "subset_of_subset": lambda root: Subset(Subset(names(root), order()), order()),
    "wrapped_subset": lambda root: Wrapper(Subset(names(root), order())),
    "concat": lambda root: ConcatDataset([names(root, "day"), Subset(Script(root), order())]),
    "concat_of_many": lambda root: ConcatDataset(
        [Samples(by_name, 4, root=f"{root}/scene{n}", names=NAMES[4 * n :]) for n in range(N // 4)]
    ),
    "getitems": Batched,
    "look_first": lambda root: Samples(look_first, root=root, names=NAMES),
    "pillow": with_reader(lambda path: Image.open(Path(path)).convert("RGB"), ".png"),
    "opencv": with_reader(cv2.imread, ".png"),
    "numpy": with_reader(np.load, ".npy"),
    "numpy_mapped": with_reader(lambda path: np.load(path, mmap_mode="r"), ".npy"),
    "torch_load": with_reader(torch.load, ".pt"),
    "iterable": lambda root: Files(root, shuffles=False),
    "shuffled_iterable": lambda root: Files(root, shuffles=True),
}


def epochs(dataset, count=1, **options):
    """Everything that the program could notice."""
    random.seed(0), np.random.seed(0), torch.manual_seed(0)
    if not isinstance(dataset, IterableDataset) and "sampler" not in options:
        options.setdefault("shuffle", True)
    loader, seen = DataLoader(dataset, **{"batch_size": 16, "collate_fn": repr} | options), []
    try:
        for _ in range(count):
            seen += [(batch, random.random(), torch.rand(1).item()) for batch in loader]
    except FileNotFoundError as error:
        seen.append(str(error).splitlines()[-1].replace(DISK, "").replace(ROOT, ""))
    return seen


def compare(make, *args, **options):
    """Prints how many requests the readers have waited for."""
    expected = epochs(make(DISK), *args, **options)
    shutil.copytree(DISK, ROOT)
    Path("waits").touch()
    assert epochs(make(ROOT), *args, **options) == expected != []
    print(os.path.getsize("waits"))
    return expected


def read_shape(name):
    compare(SHAPES[name])


def read_in_order(name):
    compare(SHAPES[name], **{} if "iterable" in name else {"shuffle": False})


class NoisySampler:
    """Its draws come between those of the data set, so that one out of turn would change both."""

    def __iter__(self):
        for index in order():
            random.random()
            yield index


OPTIONS = {
    "fork": {"num_workers": 2},
    "spawn": {"num_workers": 1, "multiprocessing_context": "spawn"},
    "persistent": {"num_workers": 2, "persistent_workers": True},
    "batches_of_one": {"batch_size": 1},
    "batches_of_one_in_workers": {"batch_size": 1, "num_workers": 2},
    "no_batches": {"batch_size": None},
    "own_sampler": {"batch_size": 2, "sampler": NoisySampler()},
}


def read_with(options, shape="names"):
    compare(SHAPES[shape], 2, **OPTIONS[options])


def read_as_a_rank():
    epochs(names(DISK))
    shutil.copytree(DISK, ROOT)
    sampler = torch.utils.data.DistributedSampler(names(ROOT), num_replicas=3, rank=1)
    epochs(names(ROOT), sampler=sampler, num_workers=2, batch_size=4)
    print(*sorted(f"data/images/{NAMES[index]}.jpg" for index in sampler))


def read_by_chance(chance):
    """The other file exists too, so each wrong guess costs its bytes."""

    def load(self, index):
        paths = [made(f"{self.root}/{kind}/{index}.jpg") for kind in ("usual", "rare")]
        return read(paths[random.random() > float(chance)])

    compare(lambda root: Samples(load, 400, root=root))


def read_with_a_gap():
    def load(self, index):
        return read(f"{self.root}/{index}.jpg") if index != 70 else open(f"{self.root}/70.jpg").read()

    assert compare(lambda root: Samples(load, root=root), shuffle=False)[-1].endswith(
        "No such file or directory: '/70.jpg'"
    )


def rewrite_what_is_ahead():
    def load(self, index):
        Path(made(f"{self.root}/{index + 3}.jpg")).write_text(f"written by {index}")
        return read(f"{self.root}/{index}.jpg")

    expected = epochs(Samples(load, 30, root=DISK), shuffle=False)
    for path in Path(DISK).iterdir():
        path.write_text("old") if int(path.stem) > 2 else None
    shutil.copytree(DISK, ROOT)
    assert epochs(Samples(load, 30, root=ROOT), shuffle=False) == expected


def leave_the_programs_objects_alone():
    calls = []

    class Spy(list):
        def __getitem__(self, index):
            calls.append(index)
            return super().__getitem__(index)

        def __len__(self):
            calls.append("len")
            return super().__len__()

    class Lazy:
        def __getattr__(self, name):
            calls.append(name)
            raise AttributeError(name)

        @property
        def __class__(self):
            calls.append("class")
            return Lazy

    counts = collections.defaultdict(list)
    compare(lambda root: Samples(by_name, root=root, names=Spy(NAMES), lazy=Lazy(), counts=counts), shuffle=False)
    assert calls == [*range(N)] * 2 and not counts


if __name__ == "__main__" and sys.argv[1:] == ["spawn"]:
    read_with("spawn")
