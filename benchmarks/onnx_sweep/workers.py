"""Run work in forked processes, which share the imports and may crash or hang."""

import multiprocessing
import os
import pickle
import resource
import traceback
from concurrent.futures import ProcessPoolExecutor

_CPU_SECONDS = 60
_MEMORY = 8 << 30


def isolated(function, *args):
    """The function's result, or None if its process died."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            for limit, most in (("CPU", _CPU_SECONDS), ("DATA", _MEMORY), ("CORE", 0)):
                resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (most, most))
            with open(writing, "wb") as pipe:
                pickle.dump(function(*args), pipe)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        data = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(data) if data else None


def spread(function, items, jobs):
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        yield from pool.map(function, items)
