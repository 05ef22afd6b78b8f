import errno
import os
import re
import sys
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from autopatch.engine.patch import Function, patch, setup
from autopatch.engine.slots import force_attribute
from autopatch.engine.warning_frames import hide_from_warnings
from autopatch.engine.wrapper import set_patch, wrap
from autopatch.storage import fs, writes
from autopatch.storage.location import locate, locate_bucket

if TYPE_CHECKING:
    from autopatch.storage.writes.draft import Draft

_SHORT_WRITE = re.compile(r" requested and |Not enough free space|problem writing")  # numpy gives no errno
_mapped: "weakref.WeakKeyDictionary[Any, Draft]" = weakref.WeakKeyDictionary()


@patch("numpy:memmap.__new__")
def memmap(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Upload a remote memory map as soon as the program lets go of it.

    Why: it is written to after its file has been closed.
    """
    array = original(*args, **kwargs)
    location = locate(array.filename)
    if location and array.mode in ("r+", "w+") and (draft := writes.drafts.with_present_content(location)):
        _mapped[array._mmap] = draft
        weakref.finalize(array._mmap, draft.unmapping).atexit = False
    return array


@patch("numpy:memmap.flush")
def flush_memmap(original: Function, self: Any, /) -> Any:
    """Upload a remote memory map when it is flushed.

    Why: other processes read it next.
    """
    draft = _mapped.get(self._mmap) if self._mmap is not None else None
    return draft.sync() if draft else original(self)


@setup("numpy")
def array_tofile() -> Iterator[None]:
    """Keep an array that did not fit on the cache's disk from replacing a whole object.

    Why: `tofile`, and so `numpy.save`, writes in native code, and closes the file as if all were well.
    """
    array_type = sys.modules["numpy"].ndarray
    original = array_type.tofile
    wrapper = wrap(original, "numpy:ndarray.tofile")
    set_patch(wrapper, (0, ""), _tofile)
    force_attribute(array_type, "tofile", wrapper)
    yield
    force_attribute(array_type, "tofile", original)


@hide_from_warnings
def _tofile(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The file comes second, after the array."""
    file: Any = args[1] if len(args) > 1 else kwargs.get("file")
    if location := locate(file):
        kwargs.pop("file", None)
        with fs.files.open_file(location, "wb") as opened:
            return _tofile(original, args[0], opened, *args[2:], **kwargs)
    if not writes.has_drafts() or not (draft := fs.files.draft_under(file)):
        return original(*args, **kwargs)
    start = file.tell()

    def write() -> None:
        try:
            original(*args, **kwargs)
        except OSError as cause:
            if not _SHORT_WRITE.search(str(cause)):
                raise
            if draft.appends:  # the next try would come after this one's bytes
                os.truncate(draft.spool.data, start)
            file.seek(start)
            raise OSError(errno.ENOSPC, str(cause)) from None

    with draft.uploads_paused():
        return draft.damage.write_with_room(write)


@patch("numpy.lib._datasource:DataSource._isurl")
def not_a_url(original: Function, self: Any, /, path: Any) -> Any:
    """Let `loadtxt`, `genfromtxt` and `savetxt` open locations as files.

    Why: they take anything with `://` for a web address.
    """
    return False if locate_bucket(path) else original(self, path)
