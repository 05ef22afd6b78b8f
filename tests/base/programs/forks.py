import os
import sys
from functools import partial

from autopatch.base import forks


def order():
    said = []
    for stage in reversed(forks.Stage):
        forks.in_child(partial(said.append, stage.name.lower()), stage)
    for number in (1, 2):
        forks.in_parent(before=partial(said.append, f"before {number}"), after=partial(said.append, f"after {number}"))
    if os.fork():
        os.wait()
    print(", ".join(said))


def failure():
    forks.in_child(lambda: 1 / 0)
    forks.in_child(lambda: print("the next one ran"))
    if not os.fork():
        sys.exit()
    print("the child's status:", os.waitstatus_to_exitcode(os.wait()[1]))
