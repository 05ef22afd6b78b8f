"""Finish what dead processes left on this node. Nothing newer, and nothing whole, is overwritten."""

import contextlib
import errno
import time
from collections.abc import Iterator
from typing import NamedTuple

from autopatch.base import claims, log, settings, shutdown
from autopatch.base.originals import os
from autopatch.storage.errors import error
from autopatch.storage.location import Location
from autopatch.storage.stores import objects, server_of, store_of
from autopatch.storage.stores.protocol import ABSENT, SECOND, Object
from autopatch.storage.writes import database_spool, spool, upload_notes
from autopatch.storage.writes.database_spool import DatabaseSpool
from autopatch.storage.writes.spool import Spool
from autopatch.storage.writes.upload import writers_of

_CLOCKS_AGREE_SECONDS = 2  # the Date header shows no less


class Outcome(NamedTuple):
    done: bool
    subject: str
    detail: str


class _HeldBack(Exception):
    """Why something stays where it is."""


def recover(*, dry_run: bool) -> Iterator[Outcome]:
    spools: list[Spool] = []
    for folder in spool.folders():
        try:
            spools += filter(None, [database_spool.adopt(folder)])
        except ValueError as cause:
            if _holds_data(folder):
                yield Outcome(False, folder, str(cause))
            elif not dry_run and (claim := claims.claim(folder)):
                claim.delete()
    for each in sorted(spools, key=_sending_order):
        try:
            yield from _finish(each, dry_run)
        finally:
            each.release()
    for note in upload_notes.abandoned():
        try:
            _check_endpoint(note.location, note.endpoint)
            for upload_id in note.upload_ids():
                if not dry_run:
                    store_of(note.location).abort_upload(note.location, upload_id)
                verb = "would abort" if dry_run else "aborted"
                yield Outcome(True, note.location.url, f"{verb} an unfinished upload")
            if not dry_run:
                note.delete()
        except OSError as cause:
            yield Outcome(False, note.location.url, f"an unfinished upload is left: {cause}")
        finally:
            note.release()


def finish_for_children(folders: list[str]) -> bool:
    """Send what descendants had flushed when they died. False if one is still alive."""
    spools: list[Spool] = []
    for folder in folders:
        with contextlib.suppress(ValueError):  # `recover` explains it
            spools += filter(None, [database_spool.adopt(folder)])
    with contextlib.ExitStack() as claims:
        for each in spools:
            claims.callback(each.release)
        for each in sorted(spools, key=_sending_order):
            try:
                _finish_for_child(each)
            except _HeldBack as reason:
                each.leave_to_recover()
                advice = f"the data stays in {each.data}; see `autopatch recover`"
                report = shutdown.fail if settings.is_strict() else log.warning
                report(f"a child process died while writing {each.location.url}; not sent: {reason}; {advice}")
            except OSError as cause:
                failure = each.keep(cause, whole=each.state.closed)
                shutdown.fail(f"a file that a dead child process wrote could not be uploaded: {failure}")
    return len(spools) == len(folders)


def _finish_for_child(each: Spool) -> None:
    is_there = os.path.exists(each.data)
    is_shared = is_there and spool.is_being_written(each)  # with a child of its own, which lives on
    if each.is_worth_sending():
        size, flushed = each.stamp().size, each.flushed_size()
        is_whole = each.state.closed or each.state.log or size == flushed
        if is_shared and not is_whole:
            return
        if not is_whole and flushed is None:
            if size:
                raise _HeldBack("it had neither closed nor flushed the file")
            log.warning(f"a child process died before it had written to {each.location.url}, which stays as it was")
        else:
            _send(each, is_whole)
            if not is_whole:
                log.warning(f"a child process died while writing {each.location.url}, so it may be incomplete")
    if not is_shared:
        each.discard()


def _send(each: Spool, is_whole: bool, dry_run: bool = False) -> None:
    _check_endpoint(each.location, each.state.endpoint)
    if os.path.exists(os.path.join(each.folder, spool.ENCRYPTED)) and not server_of(each.location).encrypts:
        raise _HeldBack("it was to be encrypted; set server_side_encryption or kms_key_id as its writer had them")
    expect = None if each.state.appends else _replaceable_version(each, is_whole)
    if not dry_run:
        each.state.expect = expect
        each.send()


def _holds_data(folder: str) -> bool:
    data = os.path.join(folder, "data")
    return os.path.exists(data) and os.path.getsize(data) > 0


def _sending_order(each: Spool) -> tuple[bool, int]:
    """Of whole files the newest goes first, and so wins. Appends follow, in the order that they were written."""
    mtime_ns = each.stamp().mtime_ns if os.path.exists(each.data) else 0
    return each.state.appends, mtime_ns if each.state.appends else -mtime_ns


def _finish(each: Spool, dry_run: bool) -> Iterator[Outcome]:
    state = each.state
    if os.path.exists(each.data) and spool.is_being_written(each):
        return  # by a child that has outlived its parent, and will send it
    if not each.is_worth_sending() or not (state.closed or _holds_data(each.folder)):
        if not dry_run:
            each.discard()
        return
    size = each.stamp().size - (state.offset if state.appends else 0)
    detail = f"{'would send' if dry_run else 'sent'} {size:,} {'appended ' if state.appends else ''}bytes"
    try:
        _send(each, state.closed or state.log, dry_run)
        if not dry_run:
            each.discard()
    except (_HeldBack, OSError) as cause:
        advice = f"the data stays in {each.data}; to give it up, delete that folder"
        yield Outcome(False, state.location, f"not sent: {cause}; {advice}")
    else:
        note = "" if state.closed else "; the program had not closed the file, so it may be incomplete"
        yield Outcome(True, state.location, detail + note)


def _check_endpoint(location: Location, meant: str) -> None:
    if meant and (present := server_of(location).endpoint) != meant:
        raise error(errno.EINVAL, location, f"it was meant for {meant}, and the configuration now says {present}")


def _replaceable_version(each: Spool, is_whole: bool) -> str:
    """The ETag to expect, so that a writer who comes in between still wins."""
    present = objects.head(each.location)
    if not present:
        return ABSENT
    if isinstance(each, DatabaseSpool) and each.state.expect == present.etag:
        return present.etag  # the version that it was made from
    if each.writer in writers_of(present):
        return present.etag  # an earlier state of this very file
    if each.state.expect not in (None, present.etag) or _written_at(present) > each.stamp().mtime_ns:
        raise _HeldBack("the bucket has a newer object")
    if present.size and not is_whole:
        raise _HeldBack("the program had not closed the file, and the object that it would replace is whole")
    return present.etag


def _written_at(version: Object) -> int:
    """By this node's clock, and never too early. A file's own time will not do: a copy or a rename keeps it."""
    skew = time.time() - version.seen_ns / SECOND  # before the listing, whose duration would count as skew
    listed = objects.listed(version.location) or version
    precision = 10**6 if listed.mtime_ns % SECOND else SECOND
    return listed.mtime_ns + precision + (int(skew * SECOND) if abs(skew) > _CLOCKS_AGREE_SECONDS else 0)
