"""A call that a patch passes on behaves as it does with no patch."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")

CASES = {
    "arguments": ("function", "print(function(1, c=5))"),
    "introspection": (
        "function",
        "function(1); print(inspect.signature(function), function.__doc__, function.__name__)",
    ),
    "method": ("method", "print(Box().method(1), Box.method(Box(), 2), inspect.signature(Box().method))"),
    "class method": ("make", "print(type('Sub', (Box,), {}).make(1), Box().make(2))"),
    "static method": ("plain", "print(Box.plain(1), Box().plain(2))"),
    "property": ("size", "box = Box(); box.size = 4; print(box.size)"),
    "inherited method": ("inherited", "print(Box().inherited(), Base().inherited())"),
    "class": ("Reader", "one = Reader(1); print(isinstance(one, Reader), issubclass(type(one), Reader), Reader.kind)"),
    "subclass": ("Reader", "Reader(1)\nclass Sub(Reader): pass\nprint(Sub(2).path, Sub.__mro__)"),
    "class in a union": ("Reader", "print(isinstance(Reader(1), Reader | None), None | Reader)"),
    "exception": ("fails", "try: fails()\nexcept KeyError as error: print(repr(error), error.__context__)"),
    "warning": ("old", "old()\nold()\nfor _ in range(2): old()"),
    "native warning": ("open", "open(__file__, 'rb', 1).close()\nopen(__file__, 'rb', 1).close()"),
    "built-in in a set": ("stat", "os.stat('.'); print(os.stat in os.supports_fd)"),
    "built-in in a class": ("open", "class A: f = open\nA().f(__file__).close(); print(open is io.open)"),
    "pickle": ("function", "function(1); print(pickle.dumps([function, Box.method]))"),
    "unpickle": (
        "stat",
        "os.stat('.'); print([pickle.loads(pickle.dumps(f)) is f for f in (os.stat, open, function)])",
    ),
    "copy": ("function", "function(1); print(copy.copy(function) is function is copy.deepcopy(function))"),
}


@pytest.fixture
def spied(toys):
    toys.copy(PROGRAMS / "shapes.py")
    toys.plug_in("spy", (PROGRAMS / "spy.py").read_text())
    return toys


@pytest.mark.parametrize("case", CASES)
def test_same_as_without_the_patch(run, spied, case):
    called, code = CASES[case]
    header = "import copy, inspect, io, os, pickle, sys, plug_spy\nfrom shapes import *\nplug_spy.calls.clear()\n"
    script = spied.write("case.py", f"{header}{code}\nsys.exit({called!r} not in plug_spy.calls)")
    off, on = run(script, check=False), run(script, features="spy")
    assert off.returncode == 1 and "Traceback" not in off.stderr and off.stdout + off.stderr
    assert (on.stdout, on.stderr) == (off.stdout, off.stderr)


def test_undo_restores_every_kind_of_attribute(run, spied):
    code = """
        import builtins, io, os, autopatch, shapes
        owners = [shapes, shapes.Box, shapes.Base, os, io, builtins]
        identities = lambda: [{name: id(value) for name, value in vars(owner).items()} for owner in owners]
        before = identities()
        with autopatch.enabled("spy"):
            print(identities() == before)
        print(identities() == before)
    """
    assert run(code).stdout == "False\nTrue\n"


def test_a_traceback_shows_the_patchs_source(run, spied):
    stderr = run("import shapes; shapes.fails()", features="spy", check=False).stderr
    assert "return original(*args, **kwargs)" in stderr and stderr.endswith("KeyError: 'why'\n")


@pytest.mark.parametrize("features", [None, "petrel", "async-save"])
def test_patched_functions_work_in_the_last_finalizers(run, features):
    """Python ends by emptying every module that is still alive, the latest first."""
    code = """
        import os, sys

        class Scratch:
            def __init__(self):
                self.descriptor = os.open("scratch", os.O_CREAT | os.O_WRONLY)

            def __del__(self, close=os.close, remove=os.remove, stat=os.stat):
                close(self.descriptor), stat("scratch"), remove("scratch")

        sys.kept_alive = list(sys.modules.values())
        scratch = Scratch()
    """
    assert run(code, features=features).stderr == ""
    assert list(run.cwd.iterdir()) == []
