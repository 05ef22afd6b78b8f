"""For programs: forks at chosen moments of another thread's work, rather than wherever a race happens to end."""

import os
import queue
import signal
import sys
import threading


def is_importing(frame):
    return bool(frame) and (frame.f_code.co_filename.startswith("<frozen importlib") or is_importing(frame.f_back))


def fork_during(work, child, at=lambda function_name: True):
    """Fork whenever `work` enters a function. Gives the children's distinct exit codes; one that hangs has -14."""
    moments, children, forked = queue.SimpleQueue(), [], None

    def pause(frame, event, argument):
        nonlocal forked
        if event == "call" and at(frame.f_code.co_name):
            moments.put(forked := threading.Event())
            forked.wait(0.01)  # not for ever: the fork may be waiting for this thread
        elif event == "call" and forked and not forked.is_set() and not is_importing(frame):
            forked.wait()  # or a late fork would land anywhere, native code included

    def watched():
        sys.setprofile(pause)
        try:
            work()
        finally:
            sys.setprofile(None)
            moments.put(None)

    threading.Thread(target=watched).start()
    for moment in iter(moments.get, None):
        if moments.empty():  # else the thread has moved on
            if not (pid := os.fork()):
                signal.alarm(30)
                os._exit(not child())
            children.append(pid)
        moment.set()
    return {os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in children}
