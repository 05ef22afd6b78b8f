"""Say so when something that was meant for a store lands on the local disk."""

from collections.abc import Iterator

from autopatch.base import log, settings, shutdown
from autopatch.engine.patch import setup
from autopatch.storage.fs import strays

_MOST_NAMED = 10
_is_watching = False
_named: set[str] = set()


def report(*, at_exit: bool = True) -> None:
    """Before the exit only once for each folder, in case the job is killed."""
    if not _is_watching:
        return
    for folder, files in strays.find() if at_exit else strays.find_quickly():
        fresh = [file for file in files if file not in _named]
        if folder in _named and not (at_exit and fresh):
            continue
        _named.update((folder, *fresh))
        names = ", ".join(map(repr, fresh[:_MOST_NAMED])) or "no files so far"
        if len(fresh) > _MOST_NAMED:
            names += f" and {len(fresh) - _MOST_NAMED:,} more"
        problem = f"a shell command or native code has written to the local folder {folder!r}, not to a bucket: {names}"
        (shutdown.fail if settings.is_strict() else log.warning)(problem)


@setup()
def report_stray_folders() -> Iterator[None]:
    """Name the files in a local folder such as `s3:` that has appeared, and in strict mode fail the process.

    Why: to a shell command a location is a relative path. Once it has made that, native writers find it too.
    """
    global _is_watching
    _is_watching = True
    strays.start_watching()
    shutdown.at_exit(report, order=1)
    yield
    report()
    shutdown.cancel(report)
    _is_watching = False
