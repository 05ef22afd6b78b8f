"""Finish what dead processes left on this node. Nothing newer, and nothing whole, is overwritten."""

import contextlib
import errno
import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from autopatch.base import log, settings, shutdown, workspace
from autopatch.base.originals import os, shutil
from autopatch.storage import config, multipart, objects, spool
from autopatch.storage.errors import error
from autopatch.storage.location import Location
from autopatch.storage.objects import SECOND, Object
from autopatch.storage.spool import Spool
from autopatch.storage.upload import ABSENT, writers_of

_CLOCKS_AGREE_SECONDS = 2  # the Date header shows no less


class Outcome(NamedTuple):
    done: bool
    subject: str
    detail: str


class _Held(Exception):
    """Why something stays where it is."""


def recover(*, dry_run: bool) -> Iterator[Outcome]:
    spools: list[Spool] = []
    for folder in spool.folders():
        try:
            spools += filter(None, [Spool.adopt(folder)])
        except ValueError as cause:
            if _holds_data(folder):
                yield Outcome(False, folder, str(cause))
            elif not dry_run and (claim := workspace.claim(folder)) is not None:
                shutil.rmtree(folder)
                os.close(claim)
    for each in sorted(spools, key=_turn):
        try:
            yield from _finish(each, dry_run)
        finally:
            each.let_go()
    for started in multipart.abandoned():
        try:
            _check_endpoint(started.location, started.endpoint)
            ids = multipart.unanswered(started.location, *started.asked) if started.asked else [started.upload_id]
            for upload_id in ids:
                if not dry_run:
                    multipart.Started(started.location, started.endpoint, upload_id).abort()
                verb = "would abort" if dry_run else "aborted"
                yield Outcome(True, started.location.url, f"{verb} an unfinished upload")
            if not dry_run:
                started.forget()
        except OSError as cause:
            yield Outcome(False, started.location.url, f"an unfinished upload is left: {cause}")
        finally:
            started.let_go()


def finish_for_children(folders: list[str]) -> bool:
    """Send what descendants had flushed when they died. False if one is still alive."""
    spools: list[Spool] = []
    for folder in folders:
        with contextlib.suppress(ValueError):  # `recover` explains it
            spools += filter(None, [Spool.adopt(folder)])
    with contextlib.ExitStack() as claims:
        for each in spools:
            claims.callback(each.let_go)
        for each in sorted(spools, key=_turn):
            try:
                _finish_for_child(each)
            except _Held as reason:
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
        size, flushed = each.stamp()[0], each.flushed_size()
        is_whole = each.state.closed or each.state.log or size == flushed
        if is_shared and not is_whole:
            return
        if not is_whole and flushed is None:
            if size:
                raise _Held("it had neither closed nor flushed the file")
            log.warning(f"a child process died before it had written to {each.location.url}, which stays as it was")
        else:
            _send(each, is_whole)
            if not is_whole:
                log.warning(f"a child process died while writing {each.location.url}, so it may be incomplete")
    if not is_shared:
        each.discard()


def _send(each: Spool, is_whole: bool, dry_run: bool = False) -> None:
    _check_endpoint(each.location, each.state.endpoint)
    expect = None if each.state.appends else _replaceable_version(each, is_whole)
    if not dry_run:
        each.state.expect = expect
        each.send()


def _holds_data(folder: str) -> bool:
    data = os.path.join(folder, "data")
    return os.path.exists(data) and os.path.getsize(data) > 0


def _turn(each: Spool) -> tuple[bool, int]:
    """Of whole files the newest goes first, and so wins. Appends follow, in the order that they were written."""
    mtime_ns = each.stamp()[1] if os.path.exists(each.data) else 0
    return each.state.appends, mtime_ns if each.state.appends else -mtime_ns


def _finish(each: Spool, dry_run: bool) -> Iterator[Outcome]:
    state = each.state
    if os.path.exists(each.data) and spool.is_being_written(each):
        return  # by a child that has outlived its parent, and will send it
    if not each.is_worth_sending() or not (state.closed or _holds_data(each.folder)):
        if not dry_run:
            each.discard()
        return
    size = each.stamp()[0] - (state.offset if state.appends else 0)
    detail = f"{'would send' if dry_run else 'sent'} {size:,} {'appended ' if state.appends else ''}bytes"
    try:
        _send(each, state.closed or state.log, dry_run)
        if not dry_run:
            each.discard()
    except (_Held, OSError) as cause:
        advice = f"the data stays in {each.data}; to give it up, delete that folder"
        yield Outcome(False, state.location, f"not sent: {cause}; {advice}")
    else:
        note = "" if state.closed else "; the program had not closed the file, so it may be incomplete"
        yield Outcome(True, state.location, detail + note)


def _check_endpoint(location: Location, meant: str) -> None:
    if meant and (present := config.cluster_of(location).endpoint) != meant:
        raise error(errno.EINVAL, location, f"it was meant for {meant}, and the configuration now says {present}")


def _replaceable_version(each: Spool, is_whole: bool) -> str:
    """The ETag to expect, so that a writer who comes in between still wins."""
    present = objects.head(each.location)
    if not present:
        return ABSENT
    if each.writer in writers_of(present):
        return present.etag  # an earlier state of this very file
    if each.state.expect not in (None, present.etag) or _written_at(present) > each.stamp()[1]:
        raise _Held("the bucket has a newer object")
    if present.size and not is_whole:
        raise _Held("the program had not closed the file, and the object that it would replace is whole")
    return present.etag


def _written_at(version: Object) -> int:
    """By this node's clock, and never too early. A file's own time will not do: a copy or a rename keeps it."""
    listed = objects.listed(version.location) or version
    precision = 10**6 if listed.mtime_ns % SECOND else SECOND
    skew = time.time() - parsedate_to_datetime(version.headers["date"]).timestamp()
    return listed.mtime_ns + precision + (int(skew * SECOND) if abs(skew) > _CLOCKS_AGREE_SECONDS else 0)
