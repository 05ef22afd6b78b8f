"""Fork workers that use the bucket while a thread of the parent does too."""

import multiprocessing
import os
import threading

ROOT = os.environ["ROOT"]


def work(number):
    data = bytes([number]) * 300_000
    with open(f"{ROOT}/{number}", "wb") as file:
        file.write(data)
    assert open(f"{ROOT}/{number}", "rb").read() == data


def keep_busy():
    while not done.is_set():
        work(99)


work(98)
done = threading.Event()
busy = threading.Thread(target=keep_busy)
busy.start()
try:
    with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=1) as pool:
        pool.map(work, range(12), chunksize=1)
finally:
    done.set()
