import os
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.native import copy_or_missing
from autopatch.storage.fs.staging import writable


@patch("cv2:imread", "cv2:imreadmulti", aliases=["cv2:imcount", "cv2:haveImageReader", "cv2:imreadWithMetadata"])
def opencv_read(original: Function, /, filename: Any, *args: Any, **kwargs: Any) -> Any:
    """Let OpenCV read remote images. A missing one gives None, as on a disk, but an outage raises.

    Why: it opens the path in native code, and gives None on any error.
    """
    with copy_or_missing(filename) as path:
        return original(path, *args, **kwargs)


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
