import os
from typing import Any

import faiss

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.table import staged
from autopatch.storage import fs
from autopatch.storage.errors import means_absent, warn_of_missing_bucket
from autopatch.storage.location import locate

_OTHER_KINDS = ("index_binary", "VectorTransform", "ProductQuantizer")


@patch("faiss:read_index", *(f"faiss:read_{kind}" for kind in _OTHER_KINDS))
def faiss_read(original: Function, /, *args: Any) -> Any:
    """Let faiss read a remote index. One that it maps is read-only, because the cache's file is shared.

    Why: it opens the path in native code.
    """
    if not (args and (location := locate(args[0]))):
        return original(*args)
    flags = [each | faiss.IO_FLAG_READ_ONLY if _maps_lists(each) else each for each in args[1:]]
    try:
        with fs.local_copies.read_file(location) as cached:
            return original(cached, *flags)
    except OSError as cause:
        if not means_absent(cause):
            raise
        warn_of_missing_bucket(cause)
        raise RuntimeError(f"could not open {os.fsdecode(location.path)} for reading: {cause.strerror}") from None


def _maps_lists(flags: Any) -> bool:
    return isinstance(flags, int) and flags & faiss.IO_FLAG_MMAP == faiss.IO_FLAG_MMAP


PATCHES = [staged("faiss:write_index", *(f"faiss:write_{kind}" for kind in _OTHER_KINDS), writes="fname", at=1)]
