"""Problems that warn by default and are fatal with `AUTOPATCH_STRICT=1`."""

import _thread
import sys

from autopatch.base import log, settings, shutdown


def is_strict() -> bool:
    try:
        return settings.switch("AUTOPATCH_STRICT")
    except settings.SettingError:
        return False  # reported at start-up


def problem(message: str) -> None:
    if not is_strict():
        log.warning(message)
        return
    shutdown.fail(f"{message} (fatal because AUTOPATCH_STRICT is set)")
    threading = sys.modules.get("threading")
    if threading and threading.current_thread() is not threading.main_thread():
        _thread.interrupt_main()  # SystemExit ends this thread alone
    raise SystemExit(1)
