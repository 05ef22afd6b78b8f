"""Leave a file, under various layers, to the garbage collector, and then die without running any exit handler."""

import gc
import io
import os

url = os.environ["ROOT"] + "/a"


class Footer:
    def __init__(self, file):
        self.file = file

    def __del__(self):
        self.file.write(b"precious")


def text():
    file = open(url, "w")
    file.write("precious")
    return file


def binary():
    file = open(url, "w+b")
    file.write(b"precious")
    return file


def own_text_layer():
    file = io.TextIOWrapper(open(url, "wb"))
    file.write("precious")
    return file


def own_buffer():
    file = io.BufferedWriter(open(url, "wb", 0))
    file.write(b"precious")
    return file


def own_finalizer():
    file = open(url, "wb")
    file = Footer(file)
    return file


def leave_in_a_cycle(layers):
    gc.disable()  # a collection that it survived would change the order
    cycle = [globals()[layers]()]
    cycle.append(cycle)
    del cycle
    gc.collect()
    print(gc.callbacks, flush=True)
    os.kill(os.getpid(), 9)
