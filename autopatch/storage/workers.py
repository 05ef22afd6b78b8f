"""Threads for one transfer.

`ThreadPoolExecutor` refuses work at exit, which is when unclosed files are sent, and its threads do not survive a fork.
"""

import contextlib
import time
from collections.abc import Callable, Iterable
from queue import Empty, SimpleQueue
from typing import TypeVar

from autopatch.storage import threads

_Item = TypeVar("_Item")


class Workers:
    """Runs tasks on as many threads as are needed at once. The caller bounds that number with `wait`."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
        self._threads = 0
        self._running = 0

    def submit(self, task: Callable[[], object]) -> None:
        if self._running >= self._threads:
            if not threads.start("transfer", self._serve):
                task()
                return
            self._threads += 1
        self._running += 1
        self._tasks.put(task)

    def wait(self, until_running: int = 0) -> None:
        """Raises the first error that a task has raised."""
        while self._running > until_running or not self._outcomes.empty():
            outcome = self._outcomes.get()
            self._running -= 1
            if outcome:
                try:
                    raise outcome
                finally:
                    del outcome  # or it and this frame keep each other alive, and with them the program's frames

    def settle(self, seconds: float) -> None:
        """Give running tasks that long to end, whatever their outcome."""
        deadline = time.monotonic() + seconds
        with contextlib.suppress(Empty):
            while self._running:
                self._outcomes.get(timeout=max(deadline - time.monotonic(), 0))
                self._running -= 1

    def stop(self) -> None:
        """Let the threads end. Tasks that are still running are not waited for, so that Ctrl-C is prompt."""
        for _ in range(self._threads):
            self._tasks.put(None)
        self._threads = 0

    def _serve(self) -> None:
        while task := self._tasks.get():
            try:
                task()
            except BaseException as error:
                self._outcomes.put(error)  # and in no variable, as its traceback holds this frame
            else:
                del task  # with its buffers
                self._outcomes.put(None)


def for_each(function: Callable[[_Item], object], items: Iterable[_Item], at_once: int) -> None:
    items = list(items)
    if len(items) == 1:
        function(items[0])
        return
    workers = Workers()
    try:
        for item in items:
            workers.wait(until_running=at_once - 1)
            workers.submit(lambda item=item: function(item))  # type: ignore[misc]
        workers.wait()
    finally:
        workers.stop()
