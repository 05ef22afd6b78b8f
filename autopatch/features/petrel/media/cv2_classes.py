import contextlib
import os
import re
from typing import Any

import cv2

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel import handles
from autopatch.features.petrel.mirror import mirror
from autopatch.features.petrel.native import copy_or_missing, locate_unless_url, unless_missing
from autopatch.storage import fs
from autopatch.storage.location import Location, locate

_FRAME_NUMBER = re.compile(r"%\d*d")


def _file_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Location | None:
    """These classes also take a camera's number, a URL or a GStreamer pipeline."""
    name = args[0] if args else kwargs.get("filename")
    return None if isinstance(name, str) and " ! " in name else locate_unless_url(name)


def _call(original: Function, self: Any, path: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return original(self, path, *args[1:], **kwargs) if args else original(self, **kwargs | {"filename": path})


def _release(self: Any) -> None:
    self.release()


@patch("cv2:VideoCapture.__init__", "cv2:VideoCapture.open")
def opencv_video_capture(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let `VideoCapture` read remote videos, and numbered images such as `%04d.png`.

    Why: it opens the path in native code, and on any error only `isOpened` is false.
    """
    handles.finish(self)
    if not (location := _file_of(args, kwargs)):
        return original(self, *args, **kwargs)
    with contextlib.ExitStack() as copy:
        if not _FRAME_NUMBER.search(location.name) or fs.lookup.is_file(location):
            return _call(original, self, copy.enter_context(copy_or_missing(location.path)), args, kwargs)
        images = copy.enter_context(mirror(location))
        numbered = re.compile(r"\d+".join(map(re.escape, _FRAME_NUMBER.split(location.name))))
        with unless_missing():
            folder = location.parent
            images.add(folder.child(name) for name, _ in fs.tree.entries(folder) if numbered.fullmatch(name))
        result = _call(original, self, images.path(location), args, kwargs)
        handles.hold(self, copy)  # each image is opened when its turn comes
        return result


@patch("cv2:VideoWriter.__init__", "cv2:VideoWriter.open")
def opencv_video_writer(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let `VideoWriter` write remote videos.

    Why: it opens the path in native code, and drops every frame in silence if it cannot.
    """
    handles.finish(self)
    if not (location := _file_of(args, kwargs)):
        return original(self, *args, **kwargs)
    with contextlib.ExitStack() as copy:
        path = copy.enter_context(fs.outputs.write_file(location))
        result = _call(original, self, path, args, kwargs)
        if self.isOpened():
            handles.hold(self, copy, _release)
        elif os.path.exists(path):
            os.remove(path)
        return result


@patch("cv2:FileStorage.__init__", "cv2:FileStorage.open")
def opencv_file_storage(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Let `FileStorage` read, write and append to remote files.

    Why: it opens the path in native code.
    """
    handles.finish(self)
    flags = args[1] if len(args) > 1 else kwargs.get("flags")
    given = args[0] if args else kwargs.get("filename")
    if not isinstance(flags, int) or flags & cv2.FILE_STORAGE_MEMORY or not (location := locate(given)):
        return original(self, *args, **kwargs)
    name, mark, options = os.fsdecode(location.path).partition("?")  # as in `a.yml?base64`
    with contextlib.ExitStack() as copy:
        if flags & (cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_APPEND) and (target := locate(name)):
            path = copy.enter_context(fs.outputs.write_file(target, edit=bool(flags & cv2.FILE_STORAGE_APPEND)))
            if not os.path.getsize(path) and flags & cv2.FILE_STORAGE_APPEND:
                os.remove(path)  # an empty file is no storage to add to
            result = _call(original, self, path + mark + options, args, kwargs)
            handles.hold(self, copy, _release)
            return result
        return _call(original, self, copy.enter_context(copy_or_missing(name)), args, kwargs)


@patch(
    "cv2:VideoCapture.release",
    "cv2:VideoWriter.release",
    "cv2:FileStorage.release",
    "cv2:FileStorage.releaseAndGetString",
    aliases=["cv2:VideoCapture.__exit__", "cv2:VideoWriter.__exit__"],
)
def opencv_release(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Upload a remote file when it is released, and raise if that fails.

    Why: only then is the file whole.
    """
    result = original(self, *args, **kwargs)
    handles.release(self)
    return result
