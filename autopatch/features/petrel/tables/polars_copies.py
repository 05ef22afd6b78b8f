"""The local copies that a query reads, where polars' own client will not do. They last until exit."""

import contextlib
from typing import Any

from autopatch.base import shutdown
from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.mirror import Mirror, mirror
from autopatch.storage import pending_writes
from autopatch.storage.location import Location

_kept = contextlib.ExitStack()
_mirrors: list[Mirror] = []
_stale: dict[tuple[Mirror, str], Location] = {}
shutdown.at_exit(_kept.close)


def lasting_mirror(location: Location) -> Mirror:
    if not _mirrors:
        pending_writes.before_writing.append(_note_change)
        pending_writes.before_deleting.append(_note_change)
    _mirrors.append(files := _kept.enter_context(mirror(location)))
    return files


def _note_change(location: Location) -> None:
    url = location.url
    _stale.update({(files, url): location for files in _mirrors if url in files.urls})


@patch("polars:LazyFrame.collect", "polars:collect_all")
def polars_collect(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Renew a query's local copies of the files that this process has changed since.

    Why: a query reads its files each time that it runs.
    """
    for key, location in list(_stale.items()):
        key[0].renew(location)
        _stale.pop(key, None)
    return original(*args, **kwargs)
