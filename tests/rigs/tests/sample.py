"""A program for the test of the rig."""

import atexit
import multiprocessing
import os
import signal
import sys

import botocore

calls = []


def check_first():
    calls.append(1)
    assert calls == [1] and not hasattr(botocore, "marked")
    botocore.marked = True


def check_second():
    check_first()


def check_a_spawned_child_finds_the_program():
    child = multiprocessing.get_context("spawn").Process(target=check_first)
    child.start()
    child.join()
    assert child.exitcode == 0


def write(name):
    with open(f"{os.environ['ROOT']}/{name}", "w") as file:
        file.write("text")
    atexit.register(print, __name__, sys.argv[1:], os.getcwd(), os.path.expanduser("~"))


def fail():
    raise ValueError("on purpose")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def hang():
    signal.pause()


def parent():
    print(os.getppid())
