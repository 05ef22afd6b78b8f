"""Put something new in a file's place. If it cannot be made, the file stays."""

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def in_place_of(path: str) -> Iterator[str]:
    """Gives the name under which to make it."""
    if not os.path.lexists(path):
        yield path
        return
    partial = os.path.join(os.path.dirname(path), f".autopatch-{os.urandom(6).hex()}")
    yield partial
    try:
        os.replace(partial, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.remove(partial)
        raise
