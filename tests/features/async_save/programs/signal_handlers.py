"""Save from handlers that interrupt a snapshot and a wait, and then die of SIGTERM."""

import ctypes
import os
import posix
import signal
import threading

import torch
from held import LARGE, hold_writes, save

hold_writes()


def handler(number, frame):
    save("handler.tmp", 9)
    os.replace("handler.tmp", f"handler-{number}.pt")
    if number == signal.SIGTERM:
        save("last.pt", 3)
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)


def interrupted_copy(*arguments):
    ctypes.memmove = memmove
    memmove(*arguments)
    handler(0, None)


memmove, ctypes.memmove = ctypes.memmove, interrupted_copy
torch.save([torch.full((LARGE,), 2.0) for _ in range(2)], "outer.pt")
signal.signal(signal.SIGTERM, handler)
threading.Timer(0.05, posix.kill, (os.getpid(), signal.SIGTERM)).start()
while True:
    os.stat("outer.pt")
