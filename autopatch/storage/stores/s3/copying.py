"""Have the server copy one version of an object, whole or as a part."""

import errno
from collections.abc import Callable
from urllib.parse import quote

from autopatch.storage.errors import NOT_UNDERSTOOD, error, ignoring, kind_of, means_changed, means_no_object
from autopatch.storage.stores.connections import Response
from autopatch.storage.stores.protocol import Object
from autopatch.storage.stores.s3 import dialect, reading


def send(version: Object, put: Callable[[dict[str, str]], Response], *, pinned: bool = True) -> Response:
    """Call `put` with the headers that name the source. If `pinned`, ESTALE once that version has gone."""
    learnt = dialect.of(version.location)
    source = {"x-amz-copy-source": quote(f"/{version.location.bucket}/{version.location.key}")}
    try:
        if pinned and learnt.pins_copies:
            with ignoring(means_changed):
                return put(source | {"x-amz-copy-source-if-match": learnt.spelt(version.etag)})
            _check_is_there(version)
            learnt.pins_copies = False  # SeaweedFS refuses the right ETag of what was uploaded in parts
        answer = put(source)
    except OSError as cause:
        if kind_of(cause) == NOT_UNDERSTOOD:  # which is also its answer for a missing source
            _check_is_there(version)
        raise
    if pinned:
        _check_is_there(version)
    return answer


def _check_is_there(version: Object) -> None:
    with ignoring(means_no_object):
        if reading.head(version.location).etag == version.etag:
            return
    raise error(errno.ESTALE, version.location)
