"""Looking for a pattern that may not be there must never cost more than waiting for the files would."""

import time

_MOST_SECONDS = 0.1
_SECONDS_FOR_AN_OPEN = 0.00025


class Effort:
    """An allowance of CPU time, which each open adds to. A `with` block spends it."""

    def __init__(self) -> None:
        self._left = _MOST_SECONDS
        self._started = 0.0

    def earn(self) -> bool:
        """Returns whether there is any to spend."""
        self._left = min(self._left + _SECONDS_FOR_AN_OPEN, _MOST_SECONDS)
        return self._left > 0

    def __enter__(self) -> None:
        self._started = time.thread_time()

    def __exit__(self, *exception: object) -> None:
        self._left -= time.thread_time() - self._started
