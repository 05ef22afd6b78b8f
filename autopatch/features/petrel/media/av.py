import contextlib
import os
import sys
from typing import Any

import wrapt

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel import handles
from autopatch.features.petrel.native import locate_unless_url, stream_or_missing
from autopatch.storage import fs


class _Output(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """A container that is uploaded when it is closed. Its class cannot be subclassed, nor always changed."""

    def __enter__(self) -> "_Output":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        handles.close(self.__wrapped__)
        self.__wrapped__.close()


def _has_been_closed(path: str) -> bool:
    """As by `stream.container.close()`, which passes our proxy by. FFmpeg opens the file at the first packet."""
    from autopatch.storage.inodes import inode_in, open_inodes

    with contextlib.suppress(FileNotFoundError):
        status = os.stat(path)
        return status.st_size > 0 and inode_in(status) not in open_inodes()
    return False


@patch("av.container.core:open", aliases=["av.container:open", "av:open"])
def pyav_open(original: Function, /, file: Any, *args: Any, **kwargs: Any) -> Any:
    """Let PyAV, and so torchvision's video functions, use remote files. A reader fetches only what it reads.

    Why: FFmpeg opens the path. A writer gets a path too, because some muxers read it again or write beside it.
    """
    if not (location := locate_unless_url(file)):
        return original(file, *args, **kwargs)
    given = dict(zip(("mode", "format"), args, strict=False)) | kwargs
    if not (given.get("mode") or "r").startswith("w"):
        is_device = given.get("format") and sys.modules["av"].ContainerFormat(given["format"], "r").no_file
        return original(file if is_device else stream_or_missing(location), *args, **kwargs)
    with contextlib.ExitStack() as copy:
        path = copy.enter_context(fs.outputs.write_file(location))
        container = original(path, *args, **kwargs)
        stays_open = not container.format.no_file  # the other muxers open and close files as they go
        handles.hold(container, copy, type(container).close, lambda _: stays_open and _has_been_closed(path))
    return _Output(container)
