import weakref
from typing import TYPE_CHECKING, Any

from autopatch import storage
from autopatch.engine.patch import patch
from autopatch.features.petrel.paths import Function
from autopatch.storage.location import locate

if TYPE_CHECKING:
    from autopatch.storage.draft import Draft

_mapped: "weakref.WeakKeyDictionary[Any, Draft]" = weakref.WeakKeyDictionary()


@patch("numpy:memmap.__new__")
def memmap(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Upload a remote memory map as soon as the program lets go of it.

    Why: it is written to after its file has been closed.
    """
    array = original(*args, **kwargs)
    location = locate(array.filename)
    if location and array.mode in ("r+", "w+") and (draft := storage.drafts.holding_all_of(location)):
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


@patch("numpy.lib._datasource:DataSource._isurl")
def not_a_url(original: Function, self: Any, /, path: Any) -> Any:
    """Let `loadtxt`, `genfromtxt` and `savetxt` open locations as files.

    Why: they take anything with `://` for a web address.
    """
    return False if locate(path) else original(self, path)
