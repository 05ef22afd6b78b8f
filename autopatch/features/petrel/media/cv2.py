import contextlib
import os
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage.errors import means_absent, warn_of_missing_bucket
from autopatch.storage.fs.staging import readable, writable
from autopatch.storage.location import locate


@patch("cv2:imread", "cv2:imreadmulti", aliases=["cv2:imcount", "cv2:haveImageReader", "cv2:imreadWithMetadata"])
def opencv_read(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Let OpenCV read remote images. A missing one gives None, as on a disk, but an outage raises.

    Why: it opens the path in native code, and gives None on any error.
    """
    with contextlib.ExitStack() as stack:
        if location := locate(filename):
            try:
                filename = stack.enter_context(readable(filename))
            except OSError as cause:
                if not (means_absent(cause) or isinstance(cause, IsADirectoryError)):
                    raise
                warn_of_missing_bucket(cause)
                filename = os.path.join(os.devnull, location.url)  # cannot exist, and OpenCV's warning names it
        return original(filename, *args, **kwargs)


@patch("cv2:imwrite", "cv2:imwritemulti", aliases=["cv2:imwriteWithMetadata"])
def opencv_write(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Let OpenCV write remote images, and raise if the upload fails.

    Why: it opens the path in native code, and gives False on any error, which few programs look at.
    """
    with writable(filename) as path:
        written = original(path, *args, **kwargs)
        if not written and path is not filename and os.path.exists(path):
            os.remove(path)
    return written
