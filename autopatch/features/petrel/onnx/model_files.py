"""A remote model whose weights lie in files beside it, for native code that opens them all itself."""

import contextlib
import errno
import mmap
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from autopatch.base.scratch import scratch_folder
from autopatch.storage import fs
from autopatch.storage.errors import error
from autopatch.storage.location import Location, locate

# An entry of a tensor's `external_data` in protobuf's encoding, up to the length of its value. A runtime may be
# installed without the onnx package.
_EXTERNAL_FILE = re.compile(rb"\x0a\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x07])")


def is_inside(name: str) -> bool:
    return bool(name) and not os.path.isabs(name) and os.path.normpath(name).split("/")[0] != ".." and "\0" not in name


def beside(folder: Location, name: str) -> Location:
    if not is_inside(name):
        raise error(errno.EINVAL, folder, f"the model's external data {name!r} is not inside its folder")
    return folder.child(os.path.normpath(name))


def _external_files(path: str) -> list[str]:
    names = []
    with (
        open(path, "rb") as file,
        contextlib.suppress(ValueError),
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        for found in _EXTERNAL_FILE.finditer(data):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
            names.append(os.fsdecode(data[found.end() : found.end() + length]))
    return [name for name in dict.fromkeys(names) if is_inside(name)]  # the reader refuses the others


@contextlib.contextmanager
def local_model(path: Any, companions: Iterable[str] = ()) -> Iterator[Any]:
    """A local copy if the path is remote, with its ONNX external data and any `companions` that exist.

    They are copies, because the readers refuse links. The reader reports a file that it needs and that is missing.
    """
    if not (location := locate(path)):
        yield path
        return
    with scratch_folder() as folder:
        fs.local_copies.copy_out(location, model := os.path.join(folder, location.name))
        for name in (*companions, *_external_files(model)):
            with contextlib.suppress(FileNotFoundError):
                fs.local_copies.copy_out(beside(location.parent, name), os.path.join(folder, name))
        yield model
