"""For test programs: hold each background write until the program has reached the point under test."""

import threading

import torch

from autopatch.features.async_save import snapshot

LARGE = 2_000_000  # floats; more than is saved at once


def hold_writes(seconds=0.15):
    """Without a wait, the next line of the program sees a file that has not been begun."""
    write_to = snapshot.Snapshot.write_to

    def late(self, target):
        if threading.current_thread().name == "autopatch-save":
            go.wait(seconds)
        return write_to(self, target)

    go = threading.Event()
    snapshot.Snapshot.write_to = late
    return go


def save(path, value=1):
    torch.save(torch.full((LARGE,), float(value)), path)
