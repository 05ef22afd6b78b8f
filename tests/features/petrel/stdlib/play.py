"""Play a file of scenarios, each in a folder of its own, and print what they saw as JSON.

    play.py SCENARIOS ROOT [NAME...]

A scenario is a public function `(at, see)`. `at("a/b")` is a path in its folder. `see(function, *arguments)` makes a
call and notes its result or error. What is noted must not depend on whether ROOT is a disk or a bucket.
"""

import inspect
import json
import os
import runpy
import sys
import traceback


class Folder:
    def __init__(self, path):
        self.path = path

    def __call__(self, name=""):
        return f"{self.path}/{name}" if name else self.path

    def fill(self, *names):
        """Files that hold their own names, and folders for names that end in a slash."""
        for name in names:
            os.makedirs(os.path.dirname(self(name)), exist_ok=True)
            if not name.endswith("/"):
                with open(self(name), "wb") as file:
                    file.write(name.encode())

    def read(self, name):
        with open(self(name), "rb") as file:
            return file.read()

    def mask(self, text):
        """Each spelling of the folder gets its own mask, so a result that changes the spelling shows."""
        text = text.replace(os.path.abspath(self.path), "<absolute>")
        return text.replace(self.path, "<as given>").replace(os.path.normpath(self.path), "<normal>")


def play(scenario, folder):
    notes = []

    def see(function, /, *arguments, **keywords):
        result = None
        try:
            result = function(*arguments, **keywords)
            outcome = repr(result)
        except OSError as error:
            outcome = f"{type(error).__name__} {error.errno} {error.filename!r} {error.filename2!r}"
        except Exception as error:
            outcome = type(error).__name__
        call = f"line {sys._getframe(1).f_lineno}, {getattr(function, '__name__', '')}"
        paths = [each for each in arguments if isinstance(each, str)]
        notes.append(folder.mask(f"{call}{paths}: {outcome}"))
        return result

    try:
        os.makedirs(folder())
        scenario(folder, see)
    except Exception:
        notes.append(f"CRASH {traceback.format_exc()}")
    return notes


if __name__ == "__main__":
    source, root, *names = sys.argv[1:]
    scenarios = {
        name: value
        for name, value in runpy.run_path(source, run_name="scenarios").items()
        if inspect.isfunction(value) and value.__module__ == "scenarios" and not name.startswith("_")
    }
    print(json.dumps({name: play(scenarios[name], Folder(f"{root}/{name}")) for name in names or scenarios}))
