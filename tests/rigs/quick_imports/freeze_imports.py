"""Keeps the garbage collector from walking torch's objects again and again, while they load and at exit.

Whatever is alive during an import that follows torch's is frozen: if it ends up in a cycle, it is never finalized.
"""

import gc
import sys


def _freeze_while_importing(phase, info):
    if phase == "stop" and info["generation"] > 0 and "torch" in sys.modules:
        frame = sys._getframe()
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        if frame:
            gc.freeze()


gc.callbacks.append(_freeze_while_importing)
