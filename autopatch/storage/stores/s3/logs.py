"""Keep what botocore says of our work out of the program's log. What it says of the program's own work stays."""

import logging
from functools import cache

from autopatch.storage import threads


class quietly:
    """Around calls into botocore. A class, because the last finalizers find `contextlib` emptied."""

    def __enter__(self) -> None:
        _add_filters()
        self._before, threads.current.is_in_sdk = threads.current.is_in_sdk, True

    def __exit__(self, *exception: object) -> None:
        threads.current.is_in_sdk = self._before


@cache
def _add_filters() -> None:
    """To each logger, because a filter sees only what is logged on its own. urllib3 fetches botocore's credentials."""
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if name.partition(".")[0] in ("botocore", "urllib3") and isinstance(logger, logging.Logger):
            logger.addFilter(lambda record: record.levelno >= logging.WARNING or not threads.current.is_in_sdk)
