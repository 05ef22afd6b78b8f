"""Files that torch goes on using after the call that opened them."""

import contextlib
import os
import weakref
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel import handles
from autopatch.features.petrel.native import copy_or_missing
from autopatch.storage import fs
from autopatch.storage.location import locate

_writers: "weakref.WeakKeyDictionary[Any, weakref.ref[Any]]" = weakref.WeakKeyDictionary()


@patch("torch._C:PyTorchFileWriter.__init__")
def torch_file_writer(open_zip: Function, self: Any, target: Any, /, *args: Any, **kwargs: Any) -> None:
    """Let torch's zip writer, and so `torch.package`, write remote files.

    Why: it opens the path in native code.
    """
    if not (location := locate(target)):
        open_zip(self, target, *args, **kwargs)
        return
    with contextlib.ExitStack() as copy:
        open_zip(self, copy.enter_context(fs.outputs.write_file(location)), *args, **kwargs)
        # A writer that is dropped ends its file before this callback runs.
        _writers[self] = reference = weakref.ref(self, handles.finish)
        handles.hold(reference, copy, _end_file, is_gone=lambda _: False)


def _end_file(reference: "weakref.ref[Any]") -> None:
    if writer := reference():
        writer.write_end_of_file()


@patch("torch._C:PyTorchFileWriter.write_end_of_file")
def torch_file_writer_end(end: Function, self: Any, /) -> None:
    """Upload a remote zip file when it is ended, and raise if that fails.

    Why: only then is it whole.
    """
    end(self)
    handles.release(_writers.pop(self, None))


@patch("torch.package.package_exporter:PackageExporter._finalize_zip")
def package_exporter_end(finalize: Function, self: Any, /) -> Any:
    """Raise if a package cannot be uploaded.

    Why: the exporter leaves the end of the file to a destructor, which cannot raise.
    """
    try:
        if self.zip_file in _writers:
            self.zip_file.write_end_of_file()
    finally:
        finalize(self)


@patch("torch:from_file", "torch:UntypedStorage.from_file")
def torch_from_file(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Let tensors and storages map remote files. A shared one is uploaded when it has gone, or at exit.

    Why: they open the path in native code.
    """
    if not (location := locate(filename)) or not (args[0] if args else kwargs.get("shared")):
        with copy_or_missing(filename) as path:
            return original(path, *args, **kwargs)
    from torch.multiprocessing.reductions import StorageWeakRef

    with contextlib.ExitStack() as copy:
        descriptor = fs.files.open_descriptor(location, os.O_RDWR | os.O_CREAT)
        draft = fs.files.draft_under(copy.enter_context(fs.files.open_file(descriptor, "r+b")))
        assert draft
        with draft.all_or_nothing():
            mapped = original(draft.spool.data, *args, **kwargs)
        storage = mapped.untyped_storage() if hasattr(mapped, "untyped_storage") else mapped
        handles.hold(StorageWeakRef(storage), copy, is_gone=StorageWeakRef.expired)
    return mapped
