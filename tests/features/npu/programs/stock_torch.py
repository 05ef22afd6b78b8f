"""Ascend checkpoints on a machine with stock torch."""

import argparse
import importlib.util
import io
import os
import pickle
import sys
import types
import warnings
from pathlib import Path

import torch
from checkpoints import ASCEND, CUDA, REBUILT, TAGGED, as_legacy, check, holding, raises
from torch import serialization

import autopatch

GETATTR, FORMAT = b"c__builtin__\ngetattr\n", b"ctorch_npu.npu._format\nFormat\n"
refused = pickle.UnpicklingError


def text(value):
    return b"X" + len(value).to_bytes(4, "little") + value


def call(function, *args):
    return function + b"(" + b"".join(args) + b"tR"


def assert_nothing_of_ascend():
    assert importlib.util.find_spec("torch_npu") is None
    assert not [name for name in sys.modules if name.startswith("torch_npu")]
    assert not hasattr(torch, "npu")


def check_every_layout_with_every_map_location():
    for path in [*ASCEND, CUDA]:
        for weights_only in (None, True, False):
            check(path, weights_only=weights_only, mmap=True)
            for file in (path, as_legacy(path)):
                for place in (
                    None,
                    "cpu",
                    torch.device("cpu"),
                    "npu:0",
                    "cuda",
                    {"npu:0": "cpu"},
                    {"cuda:7": "meta"},
                    lambda storage, tag: storage,
                    lambda storage, tag: None,
                ):
                    check(file, weights_only=weights_only, map_location=place)
            for place in ("meta", dict.fromkeys(["npu:0", "npu:1", "cuda:0"], "meta")):
                check(path, "meta", weights_only=weights_only, map_location=place)
        assert torch.load(io.BytesIO(path.read_bytes()))
    assert_nothing_of_ascend()


def check_a_map_location_sees_the_tags():
    tags = set()
    check(TAGGED, map_location=lambda storage, tag: tags.add(tag))
    assert tags == {"npu:0", "npu:1"}
    assert_nothing_of_ascend()


def check_mmap_makes_no_copy():
    for path in ASCEND:
        address = check(path, mmap=True)["w"].data_ptr
        maps = Path("/proc/self/maps").read_text().splitlines()
        spans = [line.split()[0].split("-") for line in maps if str(path) in line]
        assert any(int(low, 16) <= address() < int(high, 16) for low, high in spans)
    assert_nothing_of_ascend()


def check_the_programs_own_unpickler():
    def module_with(unpickler):
        return types.SimpleNamespace(__name__="own", Unpickler=unpickler, load=pickle.load)

    asked = set()

    class Recording(pickle._Unpickler):
        def find_class(self, module, name):
            asked.add(name)
            return super().find_class(module, name)

    class Restricted(pickle.Unpickler):
        def find_class(self, module, name):
            raise pickle.UnpicklingError(f"{module} is forbidden")

    for path in ASCEND:
        for file in (path, as_legacy(path)):
            check(file, pickle_module=pickle)
            check(file, pickle_module=module_with(Recording))
    assert {"_rebuild_npu_tensor", "Format", "OrderedDict"} <= asked
    with raises(pickle.UnpicklingError, "torch_npu.utils.storage is forbidden"):
        torch.load(REBUILT[0], pickle_module=module_with(Restricted))
    assert_nothing_of_ascend()


def check_saving_again_names_nothing_of_ascend():
    torch.save(check(REBUILT[0]), "again.pt")
    assert b"torch_npu" not in Path("again.pt").read_bytes()
    assert_nothing_of_ascend()


def load_weights(path):
    return torch.load(path, weights_only=True)


def check_weights_only_admits_no_more_than_the_layouts_need():
    assert load_weights(holding(call(GETATTR, FORMAT, text(b"FRACTAL_NZ")))) == "FRACTAL_NZ"
    for arguments in (
        (FORMAT, text(b"__class__")),
        (FORMAT, text(b"__call__")),
        (FORMAT, b"K\x02"),
        (FORMAT, text(b"ND"), b"N"),
        (b"ctorch\nTensor\n", text(b"T")),
        (GETATTR, text(b"__globals__")),
        (call(FORMAT, b"K\x02"), text(b"ND")),
    ):
        with raises(refused, "admits it only to name an NPU format"):
            load_weights(holding(call(GETATTR, *arguments)))
    with raises(refused, "an NPU format is an int"):
        load_weights(holding(call(FORMAT, text(b"2"))))
    with raises(refused, "Can only build"):
        load_weights(holding(FORMAT + b"}b"))
    for name in (b"torch_npu.utils.storage\n_cpu", b"torch_npu\nFormat", b"__builtin__\nsetattr"):
        with raises(refused, "Unsupported"):
            load_weights(holding(b"c" + name + b"\n"))


reads = []


class Spy:
    def __getattribute__(self, name):
        reads.append(name)


def check_weights_only_reads_no_attribute_of_another_object():
    with serialization.safe_globals([Spy]), raises(refused, "admits it only"):
        torch.load(holding(call(GETATTR, call(b"c__main__\nSpy\n"), text(b"ND"))))
    assert reads == []


def check_the_programs_safe_globals_are_neither_changed_nor_relied_on():
    assert "builtins.getattr" in serialization.get_unsafe_globals_in_checkpoint(REBUILT[1])
    serialization.clear_safe_globals()
    check(REBUILT[1])
    assert serialization.get_safe_globals() == []
    real = call(GETATTR, b"K\x07", text(b"real"))
    assert torch.load(holding(real), weights_only=False) == 7
    with serialization.safe_globals([getattr]):
        assert torch.load(holding(real)) == 7
        check(REBUILT[1])


def check_forcing_weights_only():
    torch.save(argparse.Namespace(lr=1), "args.pt")
    os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
    check(REBUILT[1], weights_only=False)
    with raises(refused, "argparse.Namespace"):
        torch.load("args.pt", weights_only=False)
    with raises(RuntimeError, "explicit pickle_module"):
        torch.load(REBUILT[1], pickle_module=pickle)


def force_no_weights_only():
    torch.save(argparse.Namespace(lr=1), "args.pt")
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    with raises(refused, "argparse.Namespace"):
        torch.load("args.pt", weights_only=True)
    with warnings.catch_warnings(record=True) as caught:
        assert torch.load("args.pt").lr == 1
    assert [each.filename for each in caught] == [__file__]
    check(REBUILT[1])


def enable_and_disable():
    def assert_off():
        for path in REBUILT:
            with raises(pickle.UnpicklingError, "_rebuild_npu_tensor"):
                torch.load(path, map_location="cpu")
            with raises(ModuleNotFoundError, "torch_npu"):
                torch.load(path, map_location="cpu", weights_only=False)
        for path, text in ((TAGGED, "tagged with npu:0"), (CUDA, "on a CUDA device")):
            with raises(RuntimeError, text):
                torch.load(path)

    def state():
        objects = [*vars(serialization).values(), *vars(torch._weights_only_unpickler).values(), torch.load]
        return [*map(id, objects), serialization.get_safe_globals(), list(serialization._package_registry)]

    assert_off()
    before = state()
    for _ in range(2):
        with autopatch.enabled("npu"):
            for path in [*ASCEND, CUDA]:
                check(path)
            with raises(RuntimeError, "tagged with npux"):
                torch.load(TAGGED, map_location="npux")
        assert state() == before
        assert_off()
