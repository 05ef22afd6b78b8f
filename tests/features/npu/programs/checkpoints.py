"""Helpers for the programs that these tests run. They know nothing of autopatch."""

import pickle
import pickletools
import zipfile
from contextlib import contextmanager
from pathlib import Path

import torch

DATA = Path(__file__).resolve().parents[3] / "data" / "npu_checkpoints"
TAGGED, CUDA = DATA / "tagged.pt", DATA / "cuda_tagged.pt"
REBUILT = [DATA / f"rebuilt_{form}.pt" for form in ("enum", "getattr", "int")]
ASCEND = [TAGGED, *REBUILT]


def on_host(tensor):
    """Copies whole storages, because the stand-in CANN has no kernel to gather a view."""
    storage = tensor.untyped_storage().cpu()
    return torch.empty(0, dtype=tensor.dtype).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def check(path, device="cpu", **options):
    """Load one of the checkpoints, and compare it with what was saved."""
    loaded = torch.load(str(path) if options.get("mmap") else path, **options)  # old versions map only a string
    w = torch.arange(12.0).view(3, 4)
    saved = {"w": w, "tied": w, "t": w.t()[1:], "p": torch.nn.Parameter(w), "bf": w.bfloat16()}
    if path.name == CUDA.name:
        saved = {"x": torch.ones(2)}
    assert loaded.keys() == saved.keys()
    for name, want in saved.items():
        got, case = loaded[name], (path, options, name)
        assert (type(got), got.dtype, got.shape) == (type(want), want.dtype, want.shape), case
        assert got.requires_grad == want.requires_grad, case
        assert str(got.device).startswith(device), (got.device, case)
        assert device == "meta" or torch.equal(on_host(got), want), case
    if path.name == TAGGED.name and device != "meta":
        assert loaded["w"].data_ptr() == loaded["tied"].data_ptr()
    return loaded


def as_legacy(path):
    """The same pickle and data in the format of `_use_new_zipfile_serialization=False`, in the working directory."""
    with zipfile.ZipFile(path) as archive:
        records = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    program = records["data.pkl"]
    # A legacy storage id has one more field: None goes before the TUPLE that precedes each BINPERSID.
    operations = list(pickletools.genops(program))
    for index in reversed([index for index, (op, _, _) in enumerate(operations) if op.name == "BINPERSID"]):
        at = next(at for op, _, at in reversed(operations[:index]) if op.name == "TUPLE")
        program = program[:at] + pickle.NONE + program[at:]
    data = {name.removeprefix("data/"): content for name, content in records.items() if name.startswith("data/")}
    bfloat16 = max(data, key=int) if path.name != CUDA.name else None
    with open(path.name, "wb") as file:
        for header in (torch.serialization.MAGIC_NUMBER, torch.serialization.PROTOCOL_VERSION, {}):
            pickle.dump(header, file, 2)
        file.write(program)
        pickle.dump(list(data), file, 2)
        for key, content in data.items():
            file.write((len(content) // (2 if key == bfloat16 else 4)).to_bytes(8, "little") + content)
    return Path(path.name)


def holding(program):
    """A checkpoint whose pickle is these opcodes."""
    with zipfile.ZipFile("crafted.pt", "w") as archive:
        archive.writestr("crafted/data.pkl", b"\x80\x02" + program + b".")
        archive.writestr("crafted/version", "3")
    return "crafted.pt"


@contextmanager
def raises(kind, text):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} with {text!r}")
