"""Conditional writes. Servers spell them in several ways, and some ignore them without a word, so only a trial tells.

Its result is kept on the node for a day, so that other processes need none.
"""

import contextlib
import errno
import hashlib
import time
from collections.abc import Callable

from autopatch.base import log, workspace
from autopatch.base.originals import open, os
from autopatch.storage.errors import error, ignoring, means_changed, means_no_object
from autopatch.storage.location import Location
from autopatch.storage.stores import objects
from autopatch.storage.stores.connections import Response
from autopatch.storage.stores.protocol import ABSENT
from autopatch.storage.stores.s3 import config, dialect, reading, refusals, wire
from autopatch.storage.stores.s3.client import request
from autopatch.storage.stores.s3.dialect import Conditions

_KEPT_SECONDS = 24 * 3600
_WRONG_ETAG = f'"{"0" * 32}"'
_GENERATION, _IF_GENERATION = "x-goog-generation", "x-goog-if-generation-match"
_CREATE = {
    "standard": {"If-None-Match": "*"},
    "oss": {"x-oss-forbid-overwrite": "true"},
    "cos": {"x-cos-forbid-overwrite": "true"},
    "generation": {_IF_GENERATION: "0"},
}
_REPLACE = ("quoted", "bare", "generation")  # R2 wants an ETag in quotes, and Ceph without
_ASSUMED, _NONE = Conditions("standard", "bare"), Conditions("", "")


def send(location: Location, expect: str | None, put: Callable[[dict[str, str]], Response]) -> Response:
    """Call `put` with the headers that make it depend on `expect`."""
    if expect is None:
        return put({})
    known = learn(location)
    if headers := _headers(location, expect, known or _ASSUMED):
        with ignoring(lambda cause: refusals.behind(cause).status == 501):
            answer = put(headers)
            if not known and not location.key.endswith("/"):  # the top of one's own prefix has no room for a trial
                _warn_of_no_trial(location)
            return answer
        # The bucket has changed since its trial, or has had none.
        with contextlib.suppress(OSError):
            os.unlink(_record(location))
        headers = _headers(location, expect, _adopt(location, _NONE))
    return put(headers)


def for_parts(location: Location, expect: str | None) -> dict[str, str]:
    """The headers for completing an upload."""
    if expect is None:
        return {}
    if not (known := learn(location)):
        _warn_of_no_trial(location)
        known = _ASSUMED
    if known.replace and dialect.of(location).capabilities.conditional_multipart is False:
        what = "can lose each other's appends or edits"
        log.warning(f"{_bucket(location)} checks no condition on a file of over 5 GiB, so two writers of one {what}")
        _check_by_hand(location, expect)
        return {}
    return _headers(location, expect, known if known.replace else _NONE)


def _headers(location: Location, expect: str, known: Conditions) -> dict[str, str]:
    if expect == ABSENT and known.create:
        return _CREATE[known.create]
    if expect != ABSENT and known.replace:
        return _if_unchanged(location, expect, known.replace)
    log.warning(f"{_bucket(location)} {objects.unsafe_without_conditions(dialect.of(location).capabilities)}")
    _check_by_hand(location, expect)
    return {}


def _if_unchanged(location: Location, etag: str, spelling: str) -> dict[str, str]:
    if spelling != "generation":
        return {"If-Match": etag if spelling == "quoted" else etag.strip('"')}
    present = request("HEAD", location).headers
    if present["etag"] != etag:
        raise error(errno.ESTALE, location)
    return {_IF_GENERATION: present[_GENERATION]}


def _check_by_hand(location: Location, expect: str) -> None:
    """This finds any other writer but one that comes within the next moment."""
    etag = ABSENT
    with ignoring(means_no_object):
        etag = reading.head(location).etag
    if etag.strip('"') != expect.strip('"'):
        raise error(errno.ESTALE, location)


def _warn_of_no_trial(location: Location) -> None:
    problem = f"allows no file named {objects.TRIAL}*, so whether it obeys conditional writes is not known"
    log.warning(f"{_bucket(location)} {problem}; if it does not, two writers of one file can lose each other's lines")


def _bucket(location: Location) -> str:
    return f"the bucket {location.bucket!r} at {config.cluster_of(location).endpoint}"


def learn(location: Location, *, afresh: bool = False) -> Conditions | None:
    """None if no trial is allowed here."""
    if not afresh:
        if known := dialect.of(location).conditions:
            return known
        if config.cluster_of(location).endpoint_in:  # AWS itself
            return _adopt(location, _ASSUMED)
        if known := _recall(location):
            return _adopt(location, known)
    try:
        with objects.trial_beside(location) as trial:
            known = _try(trial)
    except OSError as cause:
        if refusals.behind(cause).is_final or cause.errno == errno.ENAMETOOLONG:
            return None
        raise
    with contextlib.suppress(OSError), open(_record(location), "w", encoding="utf-8") as file:
        file.write(f"{known.create},{known.replace}\n")
    return _adopt(location, known)


def _adopt(location: Location, known: Conditions) -> Conditions:
    learnt = dialect.of(location)
    can = learnt.capabilities
    can.conditional_create, can.conditional_replace = map(bool, known)
    if known.replace == "generation":
        can.conditional_multipart = False
    if known is not _ASSUMED and known.replace == "bare":
        learnt.quotes_etags = False
    learnt.conditions = known
    return known


def _record(location: Location) -> str:
    name = hashlib.sha256(f"{config.cluster_of(location).endpoint} {location.bucket}".encode()).hexdigest()[:32]
    return os.path.join(workspace.folder("conditions"), name)


def _recall(location: Location) -> Conditions | None:
    with contextlib.suppress(OSError, ValueError), open(path := _record(location), encoding="utf-8") as file:
        text = file.read()
        create, replace = text.removesuffix("\n").split(",")
        is_whole = text.endswith("\n") and create in ("", *_CREATE) and replace in ("", *_REPLACE)
        if is_whole and abs(time.time() - os.stat(path).st_mtime) < _KEPT_SECONDS:
            return Conditions(create, replace)
    return None


def _try(trial: Location) -> Conditions:
    headers = wire.for_trial(trial)
    latest = request("PUT", trial, headers=headers).headers

    def passes(condition: dict[str, str]) -> bool | None:
        """None if the server does not understand it."""
        try:
            latest.update(request("PUT", trial, headers=headers | condition).headers)
        except OSError as cause:
            if not refusals.behind(cause).is_final or refusals.behind(cause).is_by_policy:
                raise
            return False if means_changed(cause) else None
        return True

    def obeys_etag(spelling: str) -> bool:
        if passes(_if_unchanged(trial, _WRONG_ETAG, spelling)) is not False:
            return False
        return bool(passes(_if_unchanged(trial, latest["etag"], spelling)))

    # A vendor's own header is tried only on a server that answers with its headers.
    if _GENERATION in latest and passes(_CREATE["generation"]) is False:
        is_obeyed = passes({_IF_GENERATION: latest[_GENERATION]})
        return Conditions("generation", "generation" if is_obeyed else "")
    spellings = ["standard", *(vendor for vendor in ("oss", "cos") if f"x-{vendor}-request-id" in latest)]
    create = next((each for each in spellings if passes(_CREATE[each]) is False), "")
    return Conditions(create, next(filter(obeys_etag, ("quoted", "bare")), ""))
