import errno
import mmap
import os
import zipfile
from typing import Any

import torch

from autopatch.engine.patch import Function, patch
from autopatch.storage import fs, writes
from autopatch.storage.errors import error
from autopatch.storage.fs.staging import readable, writable
from autopatch.storage.fs.strays import before_creating
from autopatch.storage.location import locate

_SMALLEST_MAPPED = 32 * 2**20  # a process may have only so many mappings, and a dataset has many files


@patch("torch.serialization:load", aliases=["torch:load", "torch_npu.utils.serialization:load"])
def torch_load(load: Function, /, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `torch.load` read remote checkpoints, downloaded in parallel and once for each node.

    Why: `mmap=True` needs a real file. A large checkpoint is mapped unless the caller says `mmap=False`.
    """
    if not (location := locate(f)):
        return load(f, *args, **kwargs)
    mapping = getattr(torch.serialization, "get_default_mmap_options", lambda: None)()
    if kwargs.get("mmap") and mapping == mmap.MAP_SHARED:
        raise error(errno.ENOTSUP, location, "a bucket cannot be mapped with MAP_SHARED; use MAP_PRIVATE")
    with readable(f) as path:
        if kwargs.get("mmap") is None and mapping != mmap.MAP_SHARED and _is_worth_mapping(path):
            kwargs["mmap"] = True
        return load(path, *args, **kwargs)


def _is_worth_mapping(path: str) -> bool:
    """A private mapping behaves like a copy, and the cache's file never changes. It saves reading it all again."""
    if os.path.getsize(path) < _SMALLEST_MAPPED:
        return False
    try:
        with open(path, "rb") as file:
            is_zip = file.read(4) == b"PK\3\4"
            return is_zip and all(each.compress_type == zipfile.ZIP_STORED for each in zipfile.ZipFile(file).infolist())
    except zipfile.BadZipFile:
        return False


@patch("torch.serialization:save", aliases=["torch:save", "torch_npu.utils.serialization:save"])
def torch_save(save: Function, /, obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Stream `torch.save` into a bucket. The previous checkpoint stays whole until the new one is.

    Why: it opens the path in native code.
    """
    if location := locate(f):
        return fs.local_copies.save(location, lambda stream: save(obj, stream, *args, **kwargs))
    if writes.has_drafts() and (draft := fs.files.draft_under(f)) and not draft.appends and f.tell() == 0:
        with draft.all_or_nothing():
            return save(obj, f, *args, **kwargs)
    before_creating(f)
    return save(obj, f, *args, **kwargs)


@patch("torch._C:PyTorchFileReader.__init__")
def torch_file_reader(open_zip: Function, self: Any, source: Any, /) -> None:
    """Let torch's zip reader read remote checkpoints, as Lightning's lazy loading and `torch.package` have it do.

    Why: it opens the path in native code. It keeps the file open, so the cache may drop it meanwhile.
    """
    with readable(source) as path:
        open_zip(self, path)


@patch("torch._C:import_ir_module")
def jit_load(load: Function, unit: Any, filename: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let `torch.jit.load` read remote files.

    Why: it opens the path in native code.
    """
    with readable(filename) as path:
        return load(unit, path, *args, **kwargs)


@patch("torch._C:_load_for_lite_interpreter")
def jit_load_mobile(load: Function, filename: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let the mobile interpreter read remote files.

    Why: it opens the path in native code.
    """
    with readable(filename) as path:
        return load(path, *args, **kwargs)


@patch("torch._C:ScriptModule.save", "torch._C:ScriptModule._save_for_mobile", "torch._C:ScriptFunction.save")
def jit_save(save: Function, self: Any, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `torch.jit.save` and the `save` methods write remote files.

    Why: they open the path in native code.
    """
    with writable(filename) as path:
        return save(self, path, *args, **kwargs)


@patch("torch.export:load")
def export_load(load: Function, /, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `torch.export.load` read remote files.

    Why: it opens the path in native code.
    """
    with readable(f) as path:
        return load(path, *args, **kwargs)


@patch("torch.export:save")
def export_save(save: Function, /, ep: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Let `torch.export.save` write remote files.

    Why: it opens the path in native code.
    """
    with writable(f) as path:
        return save(ep, path, *args, **kwargs)
