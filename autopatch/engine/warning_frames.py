"""Keep a patch's stack frame from being blamed for a warning that belongs to its caller.

When `warnings` counts `stacklevel`, it skips frames whose file name contains both "importlib" and "_bootstrap". So a
patch's file name is spelled as a path through a folder of that name, which tracebacks and debuggers still resolve.
"""

import os
import sys
import warnings
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
_DETOUR = os.path.join(os.path.dirname(__file__), "importlib_bootstrap")


def hide_from_warnings(function: _Function) -> _Function:
    """For patches, and for any helper that stands between a patch and the original."""
    if type(function) is FunctionType and not function.__code__.co_filename.startswith(_DETOUR):
        name = function.__code__.co_filename
        detour = os.path.join(_DETOUR, os.path.relpath(name, _DETOUR) if os.path.isabs(name) else name)
        function.__code__ = function.__code__.replace(co_filename=detour)
    return function


def show_at_caller(show: Callable[[Any], None], message: warnings.WarningMessage) -> None:
    """Wraps `warnings._showwarnmsg`: native code blames the top frame, hidden or not, so its warning is sent again."""
    if not message.filename.startswith(_DETOUR):
        return show(message)
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename != message.filename:
        frame = frame.f_back
    while frame and frame.f_code.co_filename.startswith(_DETOUR):
        frame.f_globals.pop("__warningregistry__", None)  # or the next caller's warning counts as a repeat
        frame = frame.f_back
    if frame is None:
        return show(message)
    warnings.warn_explicit(
        message.message,
        message.category,
        frame.f_code.co_filename,
        frame.f_lineno,
        module=frame.f_globals.get("__name__", "<string>"),
        registry=frame.f_globals.setdefault("__warningregistry__", {}),
        source=message.source,
    )
