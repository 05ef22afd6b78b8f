"""Messages on stderr. `logging` is left alone: it is the program's to configure, and dear to import."""

import sys

from autopatch.base import settings

_LEVELS = {"debug": 0, "info": 1, "warning": 2, "warn": 2, "error": 3}
_said: set[str] = set()


def check_level() -> None:
    if (settings.text("AUTOPATCH_LOG").lower() or "warning") not in _LEVELS:
        raise settings.SettingError("AUTOPATCH_LOG", "debug, info, warning or error")


def shows(level: str) -> bool:
    return _LEVELS[level] >= _LEVELS.get(settings.text("AUTOPATCH_LOG").lower(), _LEVELS["warning"])


def _write(line: str) -> None:
    try:
        sys.stderr.write(f"autopatch: {line}\n")
        sys.stderr.flush()
    except (AttributeError, OSError, ValueError):
        pass  # stderr is closed, so there is nobody to tell


def debug(message: str) -> None:
    if shows("debug"):
        _write(f"debug: {message}")


def info(message: str) -> None:
    if shows("info"):
        _write(f"info: {message}")


def notice(message: str) -> None:
    """A result that the user asked for, shown at the default level."""
    if shows("warning"):
        _write(message)


def warning(message: str) -> None:
    """Each distinct warning is shown once."""
    if shows("warning") and message not in _said:
        _said.add(message)
        _write(f"warning: {message}")


def error(message: str) -> None:
    _write(f"error: {message}")
