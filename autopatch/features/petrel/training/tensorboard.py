"""TensorBoard's own file layer, which it uses when TensorFlow is not installed."""

from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.location import locate

_GFILE = "tensorboard.compat.tensorflow_stub.io.gfile"
_FILE = "_autopatch_file"


@patch(f"{_GFILE}:get_filesystem")
def tensorboard_file_system(original: Function, /, filename: Any) -> Any:
    """Make TensorBoard treat a location as a path.

    Why: its own S3 client knows no `petreloss.conf`, and its registry cannot hold a cluster's name.
    """
    return original("" if locate(filename) else filename)


@patch(f"{_GFILE}:GFile.write")
def tensorboard_write(original: Function, self: Any, /, file_content: Any) -> Any:
    """Keep a remote event file open, so that it is uploaded every few seconds while it grows.

    Why: TensorBoard opens and closes the file for each event, which would be an upload for each.
    """
    location = locate(self.filename)
    if not location or self.closed or not self.write_mode:
        return original(self, file_content)
    if _FILE not in vars(self):
        vars(self)[_FILE] = fs.files.open_file(location, "wb")
    file = vars(self)[_FILE]
    file.write(file_content.encode() if isinstance(file_content, str) else file_content)
    return file.flush()


@patch(f"{_GFILE}:GFile.close")
def tensorboard_close(original: Function, self: Any, /) -> None:
    """Upload the rest of an event file when its writer is closed.

    Why: the file was kept open.
    """
    original(self)
    if file := vars(self).pop(_FILE, None):
        file.close()
