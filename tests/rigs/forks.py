"""Source code that forks at chosen moments of another thread's work, rather than wherever a race happens to end."""

FORK_DURING = '''
import os, queue, signal, sys, threading

def fork_during(work, child, at=lambda function_name: True):
    """Fork whenever `work` enters a function. Gives the children's distinct exit codes; one that hangs has -14."""
    moments, children = queue.SimpleQueue(), []

    def pause(frame, event, argument):
        if event == "call" and at(frame.f_code.co_name):
            moments.put(forked := threading.Event())
            forked.wait(0.01)  # not for ever: the fork may be waiting for this thread

    def watched():
        sys.setprofile(pause)
        try:
            work()
        finally:
            sys.setprofile(None)
            moments.put(None)

    threading.Thread(target=watched).start()
    for forked in iter(moments.get, None):
        if moments.empty():  # else the thread has moved on
            if not (pid := os.fork()):
                signal.alarm(30)
                os._exit(not child())
            children.append(pid)
        forked.set()
    return {os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in children}
'''
