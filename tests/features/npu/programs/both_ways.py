"""Loading CUDA-style onto a device, and saving from it."""

import argparse
import collections
import io
import os
import pickle
import zipfile

import safetensors.torch
import torch
from checkpoints import ASCEND, CUDA, TAGGED, as_legacy, check, holding, on_host, raises
from torch._subclasses import FakeTensorMode

import autopatch

Pair = collections.namedtuple("Pair", "first second")
FORMATS = {"zip.pt": True, "legacy.pt": False}


def load_with_cuda_map_locations(second):
    """`second` is where `cuda:1` is."""
    kind = second.partition(":")[0]
    for path in [*ASCEND, CUDA]:
        for file in (path, as_legacy(path)):
            for weights_only in (True, False):
                check(file, kind, weights_only=weights_only)
                for place in ("cuda:1", torch.device("cuda", 1), {"cuda:0": "cuda:1"}, lambda s, _: s.cuda(1)):
                    check(file, second, weights_only=weights_only, map_location=place)
                check(file, "cpu", weights_only=weights_only, map_location={"cuda:0": "cpu", "cuda:1": "cpu"})
        if torch.__version__ >= "2.7":  # before, torch does not place fake tensors
            with FakeTensorMode():
                assert {each.device.type for each in torch.load(path).values()} == {kind}, path
    assert check(TAGGED, kind, map_location={"cuda:0": "meta", "npu:0": "cuda:0"})


def load_safetensors(second):
    model = torch.nn.Linear(2, 2)
    safetensors.torch.save_model(model, "cuda.safetensors")
    for device in ("cuda:1", 1, "npu:1"):
        with safetensors.safe_open("cuda.safetensors", "pt", device) as file:
            found = [file.get_tensor("bias"), safetensors.torch.load_file("cuda.safetensors", device)["bias"]]
        for each in found:
            assert str(each.device) == second and torch.equal(on_host(each), model.bias), device
    other = torch.nn.Linear(2, 2)
    safetensors.torch.load_model(other, "cuda.safetensors", device="cuda")
    assert torch.equal(other.weight, model.weight)


def _scripted(model, old_tag=b"", new_tag=b""):
    """A TorchScript archive, with another device written into it."""
    saved, retagged = io.BytesIO(), io.BytesIO()
    torch.jit.save(torch.jit.script(model), saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(retagged, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if old_tag and name.endswith("/data.pkl"):
                content = content.replace(*(len(tag).to_bytes(4, "little") + tag for tag in (old_tag, new_tag)))
            new.writestr(name, content)
    return retagged.getvalue()


def scripted_on_two_devices():
    model = torch.nn.Linear(2, 2)
    model.bias = torch.nn.Parameter(torch.empty(2, device="meta"))
    return _scripted(model, b"meta", b"cuda:1")


def load_torchscript(second):
    model = torch.nn.Linear(2, 2)
    from_cpu, from_gpu = _scripted(model), _scripted(model, b"cpu", b"cuda:1")
    for content, place, device in ((from_cpu, None, "cpu"), (from_cpu, "cuda:1", second), (from_gpu, None, second)):
        with open("cuda.jit", "wb") as file:
            file.write(content)
        for source in ("cuda.jit", io.BytesIO(content)):
            bias = torch.jit.load(source, map_location=place).bias
            assert str(bias.device) == device and torch.equal(on_host(bias), model.bias), (place, device)
    with raises(ValueError, "does not exist"):
        torch.jit.load("missing.jit")


def save_from_cuda(folder):
    """The folder's name has "cuda" in it, and so have strings in the checkpoint."""
    w = torch.arange(6.0).view(2, 3).to("cuda:1")
    devices = [w.device, torch.device(w.device.type), torch.device("cuda"), torch.device("cuda", 1)]
    weights = {"cuda:0": [w, (w, {"p": torch.nn.Parameter(w)})], "devices": devices, "name": "cuda:1"}
    objects = argparse.Namespace(model=torch.nn.Linear(2, 2).cuda(1), pair=Pair(w, w.device), kind=torch.device)
    for name, is_zip in FORMATS.items():
        torch.save(weights, f"{folder}/{name}", _use_new_zipfile_serialization=is_zip)
        torch.save(objects, f"{folder}/objects_{name}", _use_new_zipfile_serialization=is_zip)


def load_saved(folder, tensors_on, device_objects, modes=(True, False), **options):
    for name in FORMATS:
        for weights_only in modes:
            loaded = torch.load(f"{folder}/{name}", weights_only=weights_only, **options)
            w, (tied, inner) = loaded["cuda:0"]
            assert str(w.device) == tensors_on and on_host(w).tolist() == [[0, 1, 2], [3, 4, 5]], (name, w.device)
            assert w.data_ptr() == tied.data_ptr() == inner["p"].data_ptr() and type(inner["p"]) is torch.nn.Parameter
            assert loaded["devices"] == [*map(torch.device, [*device_objects, "cuda", "cuda:1"])], loaded["devices"]
            assert loaded["name"] == "cuda:1"
        objects = torch.load(f"{folder}/objects_{name}", weights_only=False, **options)
        assert {str(objects.model.weight.device), str(objects.pair.first.device)} == {tensors_on}, name
        assert objects.pair.second == torch.device(device_objects[0])
        assert objects.kind == torch.device and isinstance(objects.pair.second, objects.kind)


def on_the_cpu_until_disabled(name):
    globals()[name]("cpu")
    autopatch.disable("cpu")
    with raises(Exception, ""):
        globals()[name]("cpu")


def load_an_npu_device_onto_the_cpu():
    npu_0 = b"ctorch\ndevice\nX\x03\0\0\0npuK\0\x86R"  # as torch_npu writes it with no autopatch
    by_torch_npu_2_1 = npu_0.replace(b"torch\ndevice", b"torch_npu.utils._device\nNPUDevice")
    for weights_only in (True, False):
        for program in (npu_0, by_torch_npu_2_1):
            assert torch.load(holding(program), weights_only=weights_only) == torch.device("cpu")
    with raises(pickle.UnpicklingError, "Can only build"):
        torch.load(holding(b"ctorch\ndevice\n}b"), weights_only=True)

    autopatch.disable("cpu")
    with raises(RuntimeError, "device string: npu"):
        torch.load(holding(npu_0), weights_only=False)


def refuse_torchscript_on_two_devices():
    with raises(RuntimeError, "torch.jit.load on the NPU: its tensors are on cpu, cuda:1; pass map_location"):
        torch.jit.load(io.BytesIO(scripted_on_two_devices()))


def save_on_the_npu(remote):
    os.mkdir("cuda_run")
    for folder in ("cuda_run", remote):
        save_from_cuda(folder)
        load_saved(folder, "npu:1", ["npu:1", "npu"])
        load_saved(folder, "npu:0", ["npu:1", "npu"], map_location="cuda:0")
    safetensors.torch.save_file({"x": torch.ones(2).cuda()}, f"{folder}/cuda.safetensors")
    with safetensors.safe_open(f"{folder}/cuda.safetensors", framework="pt", device=1) as file:
        assert file.get_tensor("x").device == torch.device("npu:1")

    autopatch.disable("npu")
    torch.save(torch.device("npu:1"), "off.pt")


def load_elsewhere():
    modes = (True, False) if torch.__version__ >= "2.5" else (False,)  # before, `weights_only` admits no device
    load_saved("cuda_run", "cpu", ["cuda:1", "cuda"], modes, map_location="cpu")
    error = (RuntimeError, "device string: npu") if torch.__version__ >= "2.2" else (ImportError, "torch_npu")
    with raises(*error):
        torch.load("off.pt", map_location="cpu", weights_only=False)
    with autopatch.enabled("cpu"):
        load_saved("cuda_run", "cpu", ["cpu", "cpu"])
