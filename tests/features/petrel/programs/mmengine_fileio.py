"""Every function of mmengine.fileio."""

import os
import pathlib
import pickle

import pytest
from mmengine import Config
from mmengine import fileio as io
from mmengine.runner.checkpoint import CheckpointLoader, save_checkpoint

import autopatch

ROOT = os.environ["ROOT"]


def play(root, local):
    def at(name):
        return root / name if isinstance(root, pathlib.Path) else f"{root}/{name}"

    os.makedirs(local)
    io.put(b"bytes", at("in/a.bin"))
    io.put_text("k 1\nl 2\n", at("in/deep/b.txt"))
    for suffix in ("json", "yaml", "pkl"):
        io.dump({"x": [1]}, at(f"x.{suffix}"))
        yield io.load(at(f"x.{suffix}"))
    yield io.get(io.join_path(root, "in", "a.bin")), io.get_text(at("in/deep/b.txt"))
    yield io.list_from_file(at("in/deep/b.txt")), io.dict_from_file(at("in/deep/b.txt"))
    yield [ask(at(name)) for ask in (io.exists, io.isdir, io.isfile) for name in ("in", "in/a.bin", "i")]
    with io.get_local_path(at("in/a.bin")) as path:
        yield __import__("io").FileIO(path).read()  # as native code opens it

    io.copyfile(at("in/a.bin"), at("in/deep"))
    io.copytree(at("in"), at("copy"))
    io.copyfile_to_local(at("in/a.bin"), local)
    io.copytree_to_local(at("in"), f"{local}/tree")
    io.copyfile_from_local(f"{local}/a.bin", at("back.bin"))
    io.copytree_from_local(f"{local}/tree", at("back"))
    io.copy_if_symlink_fails(at("back.bin"), f"{local}/link")
    yield io.get(f"{local}/link")
    io.remove(at("back/a.bin"))
    io.rmtree(at("copy"))
    yield sorted(io.list_dir_or_file(root, recursive=True))
    yield sorted(io.list_dir_or_file(root, list_dir=False, suffix=".txt", recursive=True))

    client = io.FileClient.infer_client(uri=root)
    client.put_text("old", at("old.txt"))
    yield client.get_text(at("old.txt")), pickle.loads(pickle.dumps(io.get_file_backend(root))).get(at("old.txt"))
    save_checkpoint({"step": 3}, str(at("epoch.pth")))
    yield CheckpointLoader.load_checkpoint(str(at("epoch.pth")))
    for call in (io.get, io.get_text, io.remove, io.rmtree, CheckpointLoader.load_checkpoint):
        with pytest.raises(FileNotFoundError):
            call(str(at("absent")))
    Config({"lr": 0.1}).dump(str(at("config.py")))
    yield Config.fromfile(at("config.py")).lr


SPELLINGS = {
    "plain": ROOT + "/0",
    "cluster": f"lab:{ROOT}/0",
    "petrel": f"petrel{ROOT[2:]}/0",
    "capitals": f"S3{ROOT[2:]}/0",
    "absolute": os.path.abspath(ROOT) + "/0",
    "joined": f"out/{ROOT}/0",
    "Path": pathlib.Path(ROOT, "0"),
}


def compare_with_a_disk(spelling, scratch):
    root = SPELLINGS[spelling]
    want = list(play(f"{scratch}/disk", f"{scratch}/local"))
    assert list(play(root, f"{scratch}/local0")) == want, root


def use_the_petrel_backend(scratch):
    """Asked for by name, it runs on `petrel_client`."""
    list(play(ROOT + "/0", f"{scratch}/local"))
    mapped = {"backend": "petrel", "path_mapping": {"data/": ROOT + "/0/"}}
    assert io.get("data/in/a.bin", backend_args=mapped) == b"bytes"
    io.copytree("data/in", "data/../mapped", backend_args=mapped)


def check_a_presigned_url():
    assert "X-Amz-Signature=" in io.generate_presigned_url(ROOT + "/0/x.json")


def check_the_programs_own_backend_wins():
    class Own(io.BaseStorageBackend):
        get = get_text = lambda self, filepath: "own"

    io.exists(f"petrel{ROOT[2:]}/0/x.json")  # mmengine keeps the backends that it has used
    io.register_backend("own", Own, force=True, prefixes="petrel")
    assert io.get("petrel://bucket/key") == "own"


def check_disabling():
    io.dump({"x": [1]}, ROOT + "/0/x.json")
    autopatch.disable()
    with pytest.raises(ImportError, match="Please install petrel_client"):
        io.get(ROOT + "/0/x.json")
