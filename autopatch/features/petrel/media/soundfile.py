import contextlib
import weakref
from typing import IO, Any

from autopatch.base import forks, shutdown
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.native import copy_or_missing, stream_or_missing
from autopatch.storage import fs
from autopatch.storage.location import locate

_KNOWN_BY_NAME = (".au", ".gsm", ".snd", ".vox", ".vox6", ".vox8")  # these need have no header
_FILE = "_autopatch_file"  # on the SoundFile, whose finalizer runs after weak references have been cleared

_writers: "weakref.WeakSet[Any]" = weakref.WeakSet()


class _Source:
    """cffi only prints what a callback raises, and libsndfile would take it for the end of the sound."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file: Any = file
        self._failure: BaseException | None = None
        self.seek, self.tell, self.close = file.seek, file.tell, file.close

    def readinto(self, buffer: Any) -> int:
        if not self._failure:
            try:
                return int(self._file.readinto(buffer))
            except BaseException as cause:
                self._failure = cause
        return 0

    def call(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        finally:
            if self._failure:
                raise self._failure from None


@patch("soundfile:SoundFile._open")
def soundfile_open(original: Function, self: Any, /, file: Any, mode_int: Any, closefd: Any) -> Any:
    """Let soundfile use remote files. A reader fetches only what it reads.

    Why: libsndfile opens the path.
    """
    if file == "-" or not (location := locate(file)):
        return original(self, file, mode_int, closefd)
    if set(self.mode) & set("wx+"):
        with contextlib.ExitStack() as on_error:
            mode = self.mode.replace("b", "").replace("+", "") + "+b"
            draft = on_error.enter_context(fs.files.open_file(location, mode))
            sound = original(self, draft.fileno(), mode_int, False)
            on_error.pop_all()
        vars(self)[_FILE] = draft
        _writers.add(self)
        return sound
    if location.name.lower().endswith(_KNOWN_BY_NAME):
        with copy_or_missing(file) as path:
            return original(self, path, mode_int, closefd)
    if isinstance(stream := stream_or_missing(location), str):
        return original(self, stream, mode_int, closefd)
    vars(self)[_FILE] = source = _Source(stream)
    return source.call(original, self, source, mode_int, closefd)


@patch("soundfile:SoundFile._cdata_io", "soundfile:SoundFile.seek")
def soundfile_read(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Raise if a part of a remote sound cannot be fetched.

    Why: the sound would be cut short in silence.
    """
    source = vars(self).get(_FILE)
    return source.call(original, self, *args, **kwargs) if type(source) is _Source else original(self, *args, **kwargs)


@patch("soundfile:SoundFile.close")
def soundfile_close(original: Function, self: Any, /) -> Any:
    """Upload a remote sound when it is closed, and raise if that fails.

    Why: only then is its header written.
    """
    try:
        return original(self)
    finally:
        if file := vars(self).pop(_FILE, None):
            file.close()


def _close_writers() -> None:
    with contextlib.ExitStack() as each:  # one failure does not stop the others
        for writer in _writers:
            each.callback(writer.close)


shutdown.at_exit(_close_writers, order=-2)
forks.in_child(_writers.clear)
