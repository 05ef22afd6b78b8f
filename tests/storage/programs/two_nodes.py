"""Two processes with separate caches take turns to write, and both read after each turn."""

import multiprocessing
import os

ROOT = os.environ["ROOT"]


def node(me, barrier):
    os.environ["AUTOPATCH_CACHE_DIR"] += str(me)
    for turn in range(6):
        content = bytes([turn]) * 600_000  # the same size each time, within a second
        if turn % 2 == me:
            with open(ROOT + "/run/new", "wb") as file:
                file.write(content)
            os.replace(ROOT + "/run/new", ROOT + "/run/latest")
            os.mkdir(f"{ROOT}/run/{turn}")
            if turn:
                os.rmdir(f"{ROOT}/run/{turn - 1}")
        barrier.wait(60)
        assert open(ROOT + "/run/latest", "rb").read() == content
        assert sorted(os.listdir(ROOT + "/run")) == [str(turn), "latest"]
        assert not os.path.exists(f"{ROOT}/run/{turn + 1}")
        barrier.wait(60)


context = multiprocessing.get_context("fork")
barrier = context.Barrier(2)
nodes = [context.Process(target=node, args=(me, barrier)) for me in (0, 1)]
for step in ("start", "join"):
    for each in nodes:
        getattr(each, step)()
assert [each.exitcode for each in nodes] == [0, 0]
