"""torch's ways to save and load. Each function leaves its files in the bucket."""

import hashlib
import mmap
import os
import pathlib
import pickle

import pytest
import torch
import torch.package

ROOT = os.environ["ROOT"]

weight = torch.arange(3_000_000.0)
state = {"weight": weight, "view": weight[5:9], "step": 7}
layer, x = torch.nn.Linear(2, 2), torch.ones(2)


def check(loaded):
    assert torch.equal(loaded["weight"], weight) and loaded["step"] == 7
    assert loaded["view"].untyped_storage().data_ptr() == loaded["weight"].untyped_storage().data_ptr()


def load_in_every_way(name):
    check(torch.load(f=f"{ROOT}/{name}", map_location="cpu", weights_only=True))
    check(torch.load(pathlib.Path(ROOT, name), lambda storage, _: storage, weights_only=False))
    with open(f"{ROOT}/{name}", "rb") as file:
        check(torch.load(file))


def by_keywords():
    torch.save(obj=state, f=ROOT + "/zip.pt", pickle_module=pickle, pickle_protocol=2)
    load_in_every_way("zip.pt")


def legacy_format():
    torch.save(state, pathlib.Path(ROOT) / "legacy.pt", _use_new_zipfile_serialization=False)
    load_in_every_way("legacy.pt")


def file_object():
    with open(ROOT + "/file.pt", "wb") as file:
        torch.save(state, file)
    load_in_every_way("file.pt")


def without_data():
    with torch.serialization.skip_data():
        torch.save(state, ROOT + "/hollow.pt")
    assert torch.load(ROOT + "/hollow.pt")["weight"].shape == weight.shape


def mapped():
    torch.save(state, ROOT + "/zip.pt")
    mapped = torch.load(ROOT + "/zip.pt", mmap=True)
    torch.save({"other": 1}, ROOT + "/again.pt")
    torch.save(mapped, ROOT + "/zip.pt")  # over the file that it maps
    check(mapped)
    mapped["weight"].zero_()
    check(torch.load(ROOT + "/zip.pt", mmap=True))


def mapped_to_write():
    torch.save(1, ROOT + "/small.pt")
    with torch.serialization.set_default_mmap_options(mmap.MAP_SHARED), pytest.raises(OSError, match="MAP_SHARED"):
        torch.load(ROOT + "/small.pt", mmap=True)


def missing():
    with pytest.raises(FileNotFoundError) as caught:
        torch.load(ROOT + "/missing.pt")
    assert caught.value.filename == ROOT + "/missing.pt"


def computes_the_same(module):
    assert torch.equal(module(x), layer(x))


def scripted():
    @torch.jit.script
    def double(x):
        return 2 * x

    torch.jit.save(torch.jit.script(layer), pathlib.Path(ROOT) / "script.pt", _extra_files={"note": "hi"})
    double.save(ROOT + "/function.pt")
    extra = {"note": ""}
    computes_the_same(torch.jit.load(ROOT + "/script.pt", map_location="cpu", _extra_files=extra))
    assert extra == {"note": b"hi"} and torch.equal(torch.jit.load(ROOT + "/function.pt")(x), 2 * x)


def traced():
    torch.jit.trace(layer, x).save(ROOT + "/trace.pt")
    computes_the_same(torch.jit.load(ROOT + "/trace.pt"))
    computes_the_same(torch.load(ROOT + "/trace.pt", weights_only=False))


def lite_interpreter():
    torch.jit.script(layer)._save_for_lite_interpreter(ROOT + "/lite.ptl")
    from torch.jit.mobile import _load_for_lite_interpreter

    computes_the_same(_load_for_lite_interpreter(ROOT + "/lite.ptl"))


def exported():
    torch.export.save(torch.export.export(layer, (x,)), ROOT + "/exported.pt2")
    computes_the_same(torch.export.load(ROOT + "/exported.pt2").module())


def read_lazily():
    torch.save(torch.arange(3, dtype=torch.uint8), ROOT + "/lazy.pt")
    reader = torch.PyTorchFileReader(ROOT + "/lazy.pt")
    assert reader.get_record("data/0") == bytes(range(3))
    with pytest.raises(FileNotFoundError):
        torch.PyTorchFileReader(ROOT + "/absent.pt")


def read_lazily_by_lightning():
    from lightning_fabric.utilities.load import _lazy_load, _materialize_tensors

    torch.save(state, ROOT + "/lazy.pt")
    lazy = _lazy_load(pathlib.Path(ROOT, "lazy.pt"))
    for cached in pathlib.Path(os.environ["AUTOPATCH_CACHE_DIR"]).glob("*/objects/*"):
        cached.unlink()
    assert torch.equal(_materialize_tensors(lazy)["weight"], weight)


def packaged():
    with torch.package.PackageExporter(pathlib.Path(ROOT, "package.pt")) as exporter:
        exporter.extern("**")
        exporter.save_pickle("model", "layer.pkl", layer)
    computes_the_same(torch.package.PackageImporter(ROOT + "/package.pt").load_pickle("model", "layer.pkl"))


def refused_package():
    with pytest.raises(PermissionError, match="kept in"):
        packaged()


def zip_writers():
    """One is ended, one dropped, and one left open."""
    global writer
    for name in "ended", "dropped", "open":
        writer = torch._C.PyTorchFileWriter(f"{ROOT}/{name}.zip")
        writer.write_record("note", b"hello", 5)
        if name == "ended":
            writer.write_end_of_file()
    for name in "ended", "dropped":
        assert torch.PyTorchFileReader(f"{ROOT}/{name}.zip").get_record("note") == b"hello"


def from_file():
    global kept
    path = pathlib.Path(ROOT, "bytes")
    path.write_bytes(b"abcdef")
    private = torch.from_file(str(path), size=4, dtype=torch.uint8).fill_(0)
    shared = torch.from_file(filename=str(path), shared=True, size=6, dtype=torch.uint8)[4:]
    shared.fill_(ord("!"))
    assert path.read_bytes() == b"abcd!!" and not private.any()
    del shared
    assert bytes(torch.UntypedStorage.from_file(str(path), False, 6).tolist()) == b"abcd!!"
    kept = torch.ByteStorage.from_file(ROOT + "/kept", shared=True, size=3)
    kept.fill_(ord("k"))
    with pytest.raises(RuntimeError, match=ROOT + "/absent"):
        torch.from_file(ROOT + "/absent", size=1)


def from_url():
    load = torch.hub.load_state_dict_from_url
    for run in 1, 2:
        torch.save(run, f"{ROOT}/{run}/best.pt")
        assert load(f"{ROOT}/{run}/best.pt", map_location="cpu") == run
    digest = hashlib.sha256(pathlib.Path(ROOT, "2/best.pt").read_bytes()).hexdigest()
    assert load(ROOT + "/2/best.pt", check_hash=True, file_name=f"a-{digest[:8]}.pt") == 2
    with pytest.raises(RuntimeError, match="invalid hash"):
        load(ROOT + "/1/best.pt", None, "cpu", False, True, f"a-{digest[:8]}.pt")
    with pytest.raises(FileNotFoundError):
        load(ROOT + "/absent.pt")
    assert not list(pathlib.Path.home().rglob("*.pt"))
    assert load(ROOT + "/1/best.pt", model_dir=ROOT + "/models") == 1

    local = pathlib.Path.home() / "local.pt"
    torch.hub.download_url_to_file(ROOT + "/2/best.pt", str(local), digest[:8], progress=False)
    os.environ["TORCH_HOME"] = ROOT + "/home"
    assert load(local.as_uri()) == 2
    local.unlink()
    assert load(local.as_uri()) == 2
