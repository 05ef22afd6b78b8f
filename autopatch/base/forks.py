"""What happens at a fork, in one stated order."""

import os
import threading  # noqa: F401  (its own handler must be registered first, because ours use threads)
from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any

from autopatch.base import shutdown


class Stage(IntEnum):
    """The steps that a child takes, first to last. Each may rely on those before it."""

    LOCKS = 1  # release what a thread of the parent held
    RESET = 2  # forget the parent's connections, caches and queues
    ADOPT = 3  # take over what the child keeps: open writes and mapped weights


_before: list[Callable[[], object]] = []
_in_parent: list[Callable[[], object]] = []
_in_child: dict[Stage, list[Callable[[], object]]] = {stage: [] for stage in Stage}


def in_child(task: Callable[[], object], stage: Stage = Stage.RESET) -> None:
    _in_child[stage].append(task)


def in_parent(*, before: Callable[[], object], after: Callable[[], object]) -> None:
    """Pairs nest: the one that was registered last runs first before the fork, and last after it."""
    _before.insert(0, before)
    _in_parent.append(after)


def hold(lock: Any) -> None:
    """Let no fork happen while another thread holds `lock`, so that the child finds what it guards whole."""
    in_parent(before=lock.acquire, after=lock.release)
    in_child(lock._at_fork_reinit, Stage.LOCKS)


def _run(*groups: list[Callable[[], object]]) -> None:
    for task in [task for group in groups for task in group]:
        try:
            task()
        except BaseException as error:  # the others must still run, and Python would only print it
            shutdown.fail(f"at a fork: {type(error).__name__}: {error}")


os.register_at_fork(
    before=partial(_run, _before),
    after_in_parent=partial(_run, _in_parent),
    after_in_child=partial(_run, *_in_child.values()),
)
