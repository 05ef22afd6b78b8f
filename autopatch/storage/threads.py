"""Which work is our own. It must never wait for a write, because the write may be waiting for it."""

import threading
from collections.abc import Callable
from contextvars import ContextVar


class _Current(threading.local):
    is_in_sdk = False  # a store's SDK is working for us. It may hold a lock while it runs a program for credentials.


current = _Current()


class turned_on:
    """Sets a flag for a block. A class, because the last finalizers find `contextlib` emptied."""

    def __init__(self, flag: ContextVar[bool]) -> None:
        self._flag = flag

    def __enter__(self) -> None:
        self._token = self._flag.set(True)

    def __exit__(self, *exception: object) -> None:
        self._flag.reset(self._token)


class _Ours(threading.Thread):
    in_background = False


def start(name: str, target: Callable[[], object], *, in_background: bool = False) -> threading.Thread | None:
    """None if the interpreter is shutting down, or the process may have no more threads.

    in_background: the program goes on meanwhile, so nobody watches its progress.
    """
    thread = _Ours(target=target, name=f"autopatch-{name}", daemon=True)
    thread.in_background = in_background
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


def is_ours() -> bool:
    return isinstance(threading.current_thread(), _Ours)


def is_in_background() -> bool:
    return isinstance(thread := threading.current_thread(), _Ours) and thread.in_background
