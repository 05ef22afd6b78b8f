"""Problems that warn by default and are fatal with `AUTOPATCH_STRICT=1`."""

import _thread
import os
import sys

from autopatch.base import log, settings, shutdown


def problem(message: str) -> None:
    if not settings.is_strict():
        log.warning(message)
        return
    shutdown.fail(f"{message} (fatal because AUTOPATCH_STRICT is set)")
    threading = sys.modules.get("threading")
    if threading and threading.current_thread() is not threading.main_thread():
        _stop_the_process()  # SystemExit ends this thread alone
    raise SystemExit(1)


def _stop_the_process() -> None:
    import signal

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        _thread.interrupt_main()
        return
    # A job in the background ignores Ctrl-C, and a trainer may handle it.
    shutdown.finish()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(1)
