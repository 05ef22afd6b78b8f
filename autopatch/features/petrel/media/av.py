import contextlib
import sys
from typing import Any

import wrapt

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel import handles
from autopatch.features.petrel.native import locate_unless_url, stream_or_missing
from autopatch.storage.fs.staging import writable


class _Output(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """A container that is uploaded when it is closed. Its class cannot be subclassed, nor always changed."""

    def __enter__(self) -> "_Output":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.__wrapped__.close()
        handles.release(self.__wrapped__)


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
        container = original(copy.enter_context(writable(file)), *args, **kwargs)
        handles.hold(container, copy, type(container).close)
    return _Output(container)
