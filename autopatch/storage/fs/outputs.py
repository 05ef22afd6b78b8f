"""The long-lived form of `writable`, for a native writer that stays open after the call that gave it the path."""

import contextlib
from collections.abc import Iterator

from autopatch.base.originals import os
from autopatch.base.scratch import scratch_folder
from autopatch.storage.cache import eviction
from autopatch.storage.errors import until_unchanged
from autopatch.storage.fs import destinations, files, local_copies, lookup, tree
from autopatch.storage.location import Location
from autopatch.storage.writes import drafts
from autopatch.storage.writes.output import Output


@contextlib.contextmanager
def write_file(location: Location, *, edit: bool = False) -> Iterator[str]:
    """A path of the same name. Unless the block raises, it is uploaded, after any files written beside it.

    edit: it starts with the present content, if there is any.
    """
    location = destinations.where_to_write(location)
    for earlier in drafts.at(location):
        if edit or not isinstance(earlier, Output):
            earlier.send()
        earlier.abandon()
    eviction.make_room(0)  # native code cannot be asked to write again
    with scratch_folder() as scratch:
        draft, path = Output(location), os.path.join(scratch, location.name)
        try:
            if edit and lookup.is_file(location):
                until_unchanged(lambda: draft.start_from(*files.find(location), appends=False))
            try:
                os.link(draft.spool.data, path)
            except OSError:  # a file system without hard links
                os.symlink(draft.spool.data, path)
            drafts.add(draft)
            yield path
            _send(draft, path)
        finally:
            draft.abandon()


def _send(draft: Output, path: str) -> None:
    if not (spool := draft.take_spool()):
        return
    is_written = os.path.exists(path) and os.path.getsize(path) > 0  # a pattern such as `%04d.png` never is
    if is_written and not os.path.samefile(path, spool.data):  # a playlist is written aside, and renamed
        os.replace(path, spool.data)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    beside = local_copies.files_in(os.path.dirname(path))
    spools = [local_copies.into_spool(each, spool.location.parent.child(name)) for name, each in beside]
    if is_written:
        spool.update_if_room(closed=True)
        local_copies.send_all([*spools, spool])
        return
    spool.discard()
    local_copies.send_all(spools)
    if spool.state.sent and lookup.is_file(spool.location):  # this process has read or renamed it meanwhile
        tree.remove_file(spool.location)
