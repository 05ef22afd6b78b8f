import mmap
import os
import zipfile
from collections.abc import Iterator
from typing import Any

import torch
import wrapt

from autopatch.base import log
from autopatch.compat.torch_export import KEEPS_WEIGHTS_IN_FILES, record_sizes
from autopatch.engine.patch import Function, patch, setup
from autopatch.export.weights import arena, moving, tensors

_METHOD_FIELD = 8  # in a zip entry's header; 0 means not compressed


class _ArenaReader(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, reader: Any, file: Any, start: int) -> None:
        super().__init__(reader)
        self._self_file, self._self_start = file, start
        self._self_size_of = record_sizes(reader, file)

    def get_storage_from_record(self, name: str, size: int, kind: Any) -> Any:
        reader, file, start = self.__wrapped__, self._self_file, self._self_start
        if kind is torch.UntypedStorage and tensors.is_worth_a_file(size) and self._self_size_of(name) == size:
            file.seek(start + reader.get_record_header_offset(name) + _METHOD_FIELD)
            if file.read(2) == b"\0\0":
                storage = tensors.read(file, start + reader.get_record_offset(name), size)
                return tensors.shaped(storage, torch.uint8, [size])
            log.warning("lowmem: a compressed checkpoint is loaded into RAM; save it again with torch.save")
        return reader.get_storage_from_record(name, size, kind)


@patch("torch.serialization:_open_zipfile_reader.__init__", unless=KEEPS_WEIGHTS_IN_FILES.unmet)
def load_into_files(init: Function, /, self: Any, name_or_buffer: Any) -> None:
    """Make `torch.load` copy each large tensor into a temporary file.

    Why: a mapping of the checkpoint itself would end in SIGBUS once anything is saved over it.
    """
    start = name_or_buffer.tell() if hasattr(name_or_buffer, "readinto") else None
    init(self, name_or_buffer)
    if start is not None:
        self.file_like = _ArenaReader(self.file_like, name_or_buffer, start)


@patch("torch.serialization:load", aliases=["torch:load"], unless=KEEPS_WEIGHTS_IN_FILES.unmet)
def load_without_mapping(load: Function, /, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Treat `mmap=True` as any other load, unless the mapping is to be shared.

    Why: the pages of a private mapping stay resident, and count against `RLIMIT_DATA`.
    """
    is_private = kwargs.get("mmap") and torch.serialization.get_default_mmap_options() == mmap.MAP_PRIVATE
    if is_private and isinstance(f, str | os.PathLike) and zipfile.is_zipfile(f):  # torch refuses to map all else
        kwargs["mmap"] = not arena.is_available()
    return load(f, *args, **kwargs)


@patch("torch.serialization:_legacy_load", unless=KEEPS_WEIGHTS_IN_FILES.unmet)
def explain_legacy_load(load: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Say that a checkpoint in the format from before PyTorch 1.6 is loaded as usual.

    Why: native code reads it straight into RAM.
    """
    if not getattr(args[0], "getbuffer", None):  # unpickling any tensor comes here too
        log.warning("lowmem: a checkpoint in the legacy format is loaded into RAM; save it again with torch.save")
    return load(*args, **kwargs)


@setup("torch", unless=KEEPS_WEIGHTS_IN_FILES.unmet)
def keep_weights_in_files() -> Iterator[None]:
    """Move each large parameter and buffer into a temporary file when a module takes it.

    Why: a new model is a second copy of the weights. It is still initialised, so the random stream stays the same.
    """
    modules = torch.nn.modules.module
    handles = [
        modules.register_module_parameter_registration_hook(moving.on_registration),
        modules.register_module_buffer_registration_hook(moving.on_registration),
    ]
    yield
    for handle in handles:
        handle.remove()


@patch(
    "torch.nn.modules.module:Module._apply",
    "torch.nn.modules.module:Module.apply",
    "torch.nn.modules.module:Module._load_from_state_dict",
    "torch.nn.modules.module:Module.__setstate__",
    unless=KEEPS_WEIGHTS_IN_FILES.unmet,
)
def release_each_module(method: Function, /, self: Any, *args: Any, **kwargs: Any) -> Any:
    """After a module is cast, initialised, loaded or copied, put its weights in files and let go of their pages.

    Why: a cast or a copy makes new tensors, and pages that were touched stay resident.
    """
    result = method(self, *args, **kwargs)
    if "_parameters" in vars(self) and not isinstance(self, torch.jit.ScriptModule):
        moving.move_own_tensors(self)
    return result


@patch(
    "torch.serialization:load",
    "torch.nn.modules.module:Module.register_parameter",
    aliases=["torch:load"],
    unless=KEEPS_WEIGHTS_IN_FILES.met,
)
def report_weights_in_ram(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """On a torch that is too old, say that weights stay in RAM, when the first are made or loaded.

    Why: the process may be killed for its memory before it gets to the export.
    """
    KEEPS_WEIGHTS_IN_FILES.check()
    return function(*args, **kwargs)
