"""torch's ONNX exporters, its fake tensors, and the memory of its storages. torch is imported only by the functions."""

import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from autopatch.base.versions import Ability, Versions

CHECKS_DYNAMO_EXPORTS = Ability(
    "torch>=2.7",
    "onnx-check does not check exports made with dynamo=True or dynamo_export",
    features=("onnx-check",),
)
FIXES_EXPORTS = Ability(
    "torch>=2.9",
    "onnx-fix does not correct operators, so an exported model may be wrong where the stock export is",
    features=("onnx-fix",),
    essential=True,
)
FILLS_FAKE_WEIGHTS = Ability(
    "torch>=2.10",
    "fake-weights does not follow checkpoints loaded under FakeTensorMode, so an export will lack their weights",
    features=("fake-weights",),
    essential=True,
)
KEEPS_WEIGHTS_IN_FILES = Ability(
    "torch>=2.10",
    "lowmem saves no memory: weights stay in RAM",
    features=("lowmem",),
    essential=True,
)

WRITES_WEIGHTS_ONE_BY_ONE = Versions("torch>=2.10")  # the exporter's tensors have a `tofile`
_TORCHSCRIPT_EXPORTER_IS_INTERNAL = Versions("torch>=2.9")


def torchscript_exporter() -> str:
    """The module of the exporter that `dynamo=False` selects."""
    return (
        "torch.onnx._internal.torchscript_exporter.utils" if _TORCHSCRIPT_EXPORTER_IS_INTERNAL else "torch.onnx.utils"
    )


def torchscript_writer() -> str:
    """The module with which that exporter writes its file."""
    folder = (
        "torch.onnx._internal.torchscript_exporter" if _TORCHSCRIPT_EXPORTER_IS_INTERNAL else "torch.onnx._internal"
    )
    return f"{folder}.onnx_proto_utils"


@contextmanager
def in_onnx_export(answer: bool) -> Iterator[None]:
    """Set what `torch.onnx.is_in_onnx_export()` says."""
    flags = import_module(torchscript_exporter()).GLOBALS
    before, flags.in_onnx_export = flags.in_onnx_export, answer
    try:
        yield
    finally:
        flags.in_onnx_export = before


def changed_parameters(program: Any) -> list[str]:
    """The parameters to which an exported program writes. torch 2.7 exports no such program."""
    return list(getattr(program.graph_signature, "parameters_to_mutate", {}).values())


def tree_leaves(tree: Any) -> list[Any]:
    """torch has it from 2.2."""
    from torch.utils._pytree import tree_flatten

    return list(tree_flatten(tree)[0])


def is_in_fake_mode() -> bool:
    """Whether the program is inside a `FakeTensorMode` of its own, not one of torch's compiler."""
    import torch
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

    if hasattr(torch.compiler, "is_compiling") and torch.compiler.is_compiling():
        return False
    return any(isinstance(mode, FakeTensorMode) for mode in _get_current_dispatch_mode_stack())


def outside_fake_mode() -> AbstractContextManager[Any]:
    from torch._subclasses import fake_tensor

    leave = getattr(fake_tensor, "unset_fake_temporarily", None)
    if leave is None:
        from torch.fx.experimental import proxy_tensor

        leave = proxy_tensor.maybe_disable_fake_tensor_mode
    context: AbstractContextManager[Any] = leave()
    return context


def record_sizes(reader: Any, file: Any) -> Callable[[str], int]:
    """How to ask a checkpoint for the size of a record. Where torch's reader cannot tell, the zip's index is read."""

    @cache
    def index() -> dict[str, int]:
        with zipfile.ZipFile(file) as archive:
            return {each.filename.partition("/")[2]: each.file_size for each in archive.infolist()}

    return getattr(reader, "get_record_size", lambda name: index()[name])


def can_replace_memory(tensor: Any) -> bool:
    """For a tensor that shares its storage with no other.

    Where a storage cannot take other memory, the tensor takes another storage. A program that holds the old one would
    notice, and TorchScript's tracer refuses the step.
    """
    import torch

    if hasattr(torch.UntypedStorage, "_swap_data_ptr_"):
        return True
    with outside_fake_mode():
        unheld = None if torch.jit.is_tracing() else torch.empty(0, device="cpu")
    return unheld is not None and sys.getrefcount(tensor.untyped_storage()) <= sys.getrefcount(unheld.untyped_storage())


def replace_memory(tensor: Any, storage: Any) -> None:
    """Put a tensor on the memory of `storage`, without a change that autograd or a mode could see."""
    import torch

    if hasattr(storage, "_swap_data_ptr_"):
        tensor.untyped_storage()._swap_data_ptr_(storage)
        return
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.inference_mode(tensor.is_inference()):
        tensor.data = tensor.data.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
