"""Writes that run in the background, as `async-save`'s do, must finish before storage touches their files."""

from collections.abc import Callable

from autopatch.storage.location import Location

before_reading: list[Callable[[Location], None]] = []  # also before examining or listing
before_writing: list[Callable[[Location], None]] = []
before_deleting: list[Callable[[Location], None]] = []


def wait(waiters: list[Callable[[Location], None]], location: Location) -> None:
    for waiter in waiters:
        waiter(location)
