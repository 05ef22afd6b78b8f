"""Each way in which a program could notice that a save is still being written. `root` is a folder or a bucket."""

import glob
import multiprocessing
import os
import pathlib
import shutil
import subprocess
import zipfile
from os import listdir, remove

import torch
import torch.distributed as dist
from held import LARGE, hold_writes, save

from autopatch.features.async_save import pending


def begin_a_save(root):
    hold_writes()
    os.makedirs(folder := f"{root}/0")
    open(f"{folder}/old", "w").close()
    save(path := f"{folder}/a.pt")
    return folder, path


def settled(result):
    return all(write.done for write in pending.writes)


def in_child(method):
    child = multiprocessing.get_context(method).Process(target=int)
    child.start()
    done = all(write.done for write in pending.writes)
    child.join()
    return done


def check_exists(root):
    _, path = begin_a_save(root)
    assert os.path.exists(path) and os.path.isfile(path)


def check_folder(root):
    folder, path = begin_a_save(root)
    assert os.path.isdir(folder) and os.path.getsize(path) > 4 * LARGE


def check_open(root):
    _, path = begin_a_save(root)
    assert open(path, "rb").read(2) == b"PK"


def check_zipfile(root):
    _, path = begin_a_save(root)
    assert zipfile.is_zipfile(pathlib.Path(path))


def check_load(root):
    _, path = begin_a_save(root)
    assert torch.load(f=path)[0] == 1


def check_listdir(root):
    folder, _ = begin_a_save(root)
    assert sorted(listdir(folder)) == ["a.pt", "old"]


def check_glob(root):
    folder, path = begin_a_save(root)
    assert glob.glob(f"{folder}/*.pt") == [path]


def check_copy(root):
    folder, path = begin_a_save(root)
    assert torch.load(shutil.copy(path, f"{folder}/b"))[0] == 1


def check_rename(root):
    folder, path = begin_a_save(root)
    assert os.replace(path, f"{folder}/b") or torch.load(f"{folder}/b")[0] == 1


def check_rename_the_folder(root):
    folder, _ = begin_a_save(root)
    assert os.rename(folder, f"{folder}-b") or torch.load(f"{folder}-b/a.pt")[0] == 1


def check_delete(root):
    _, path = begin_a_save(root)
    assert os.remove(path) or settled(None) and not os.path.exists(path)


def check_delete_the_older(root):
    folder, _ = begin_a_save(root)
    assert settled(remove(f"{folder}/old"))


def check_rmtree(root):
    folder, _ = begin_a_save(root)
    assert shutil.rmtree(folder) or settled(None) and not os.path.exists(folder)


def check_small_save(root):
    _, path = begin_a_save(root)
    assert torch.save(2, path) or settled(None) and torch.load(path) == 2


def check_next_save(root):
    _, path = begin_a_save(root)
    assert save(path, 2) or torch.load(path)[0] == 2


def check_barrier(root):
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    begin_a_save(root)
    assert settled(dist.barrier())


def check_subprocess(root):
    begin_a_save(root)
    assert settled(subprocess.Popen(["true"]))


def check_system(root):
    begin_a_save(root)
    assert settled(os.system("true"))


def check_fork(root):
    begin_a_save(root)
    assert in_child("fork")


def through_fsspec(root):
    import fsspec

    _, path = begin_a_save(root)
    assert fsspec.filesystem("s3").size(path) > 4 * LARGE


def through_fsspec_deletes(root):
    import fsspec

    folder, _ = begin_a_save(root)
    assert settled(fsspec.filesystem("s3").rm(f"{folder}/old"))


def through_the_sdk(root):
    from petrel_client.client import Client

    _, path = begin_a_save(root)
    assert len(Client().get(path)) > 4 * LARGE


def through_the_sdk_deletes(root):
    from petrel_client.client import Client

    folder, _ = begin_a_save(root)
    assert settled(Client().delete(f"{folder}/old"))


def touch_other_files(root):
    for number in range(2):
        os.makedirs(f"{root}/{number}")
        open(f"{root}/{number}/old", "w").close()
    go = hold_writes(60)
    save(f"{root}/last.pt")
    with open(f"{root}/0/log", "a") as log:
        log.write("x")
    torch.save(1, f"{root}/small.pt")
    assert os.listdir(f"{root}/1") and not settled(None)
    go.set()
