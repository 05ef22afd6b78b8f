"""Print the calls after which a variable of their caller is still alive. Each builds on those before it."""

import gc
import glob
import os
import shutil
import weakref

ROOT = os.environ["ROOT"]

gc.disable()


def write(name, mode, size=1):
    with open(f"{ROOT}/{name}", mode) as file:
        file.write(bytes(size))


calls = {
    "first use, with a retry and a refused listing": lambda: write("new/a", "wb"),
    "append": lambda: write("new/b", "ab"),
    "exclusive": lambda: write("new/a", "xb"),
    "missing": lambda: open(ROOT + "/missing"),
    "exists": lambda: os.path.exists(ROOT + "/missing"),
    "folders": lambda: os.makedirs(ROOT + "/new/c/d"),
    "rename": lambda: os.rename(ROOT + "/new", ROOT + "/moved"),
    "download": lambda: open(ROOT + "/large", "rb").read(),
    "failed close": lambda: write("refused", "wb", 17_000_000),
    "failed stream": lambda: shutil.copyfile("local", ROOT + "/refused"),
    "failed search": lambda: glob.glob("nowhere:s3://b/*"),
}
open("local", "wb").truncate(200_000_000)


def caller(call):
    variable = set()
    try:
        call()
    except OSError:
        pass
    return weakref.ref(variable)


print([name for name, call in calls.items() if caller(call)() is not None])
