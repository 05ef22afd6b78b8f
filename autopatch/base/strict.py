"""Problems that warn by default and are fatal with `AUTOPATCH_STRICT=1`."""

import _thread
import os
import sys

from autopatch.base import log, settings


def problem(message: str) -> None:
    if not settings.is_strict():
        log.warning(message)
        return
    # Imported here, because every start-up imports this module.
    import signal

    from autopatch.base import shutdown

    shutdown.fail(f"{message} (fatal because AUTOPATCH_STRICT is set)")
    threading = sys.modules.get("threading")
    if threading and threading.current_thread() is not threading.main_thread():  # SystemExit ends this thread alone
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            _thread.interrupt_main()
        else:  # a job in the background ignores Ctrl-C, and a trainer may handle it
            shutdown.finish()
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(1)
    raise SystemExit(1)
