"""Keep renaming a log while two processes append to it."""

import multiprocessing
import os

ROOT = os.environ["ROOT"]


def append(lines):
    for line in lines:
        with open(ROOT + "/log", "a") as log:
            print(line, file=log)


append(["first"])
context = multiprocessing.get_context("fork")
writers = [context.Process(target=append, args=(range(me, 60, 2),)) for me in range(2)]
[each.start() for each in writers]
number = 0
while any(each.is_alive() for each in writers):
    if os.path.exists(ROOT + "/log"):
        os.rename(ROOT + "/log", f"{ROOT}/log.{(number := number + 1)}")
assert not any(each.exitcode for each in writers)
