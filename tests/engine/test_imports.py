"""A patch arrives however, whenever and wherever its library is imported."""

from pathlib import Path

import pytest

from tests.rigs import forks
from tests.rigs.toys import GREET

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize(
    "statement",
    [
        "from toy import greet",
        "from toy.core import greet",
        "import importlib; greet = importlib.import_module('toy.core').greet",
        "import importlib.util; importlib.util.find_spec('toy'); from toy import greet",
        "import importlib, toy.core; greet = importlib.reload(toy.core).greet",
        "import sys, toy; del sys.modules['toy'], sys.modules['toy.core']; from toy import greet",
    ],
)
def test_every_way_to_import(run, toys, statement):
    code = f"{statement}; print(greet())"
    assert run(code, features="shout").stdout == "HELLO YOU\n"
    assert run(code).stdout == "hello you\n"


def test_a_library_is_not_imported_for_its_patch(run, toys):
    code = """
        import sys, autopatch
        assert "toy" not in sys.modules
        print(*autopatch.status()[0][:4], sep="|")
        import toy
        print(*autopatch.status()[0][:4], sep="|")
    """
    assert run(code, features="shout").stdout.splitlines() == [
        "shout.upper-case|shout|waiting|toy.core has not been imported",
        "shout.upper-case|shout|applied|wraps toy.core:greet",
    ]


def test_a_module_keeps_its_own_loader(run, toys):
    code = "import toy.core as core; print(type(core.__loader__), type(core.__spec__.loader))"
    assert run(code, features="shout").stdout == run(code).stdout


def test_a_module_that_only_a_patch_names_keeps_its_own_loader(run, toys, lazy):
    toys.write("late.py", "def f(): pass")
    toys.write("unloadable.py", "from autopatch import patch\n@patch('late:f')\ndef one(f): return 1")
    code = "import lazy; lazy.enable(); import toy, late; print(late.f(), type(late.__loader__).__name__)"
    assert run(code).stdout == "False\n1 SourceFileLoader\n"


def test_a_patch_that_is_being_applied_holds_up_no_other_thread(run, toys):
    toys.write("other.py", "def f(): return 1")
    toys.tagger("other", "other:f")
    source = """
        from concurrent.futures import ThreadPoolExecutor
        from autopatch import patch

        def import_in_a_thread():
            print(ThreadPoolExecutor().submit(__import__, "other").result(timeout=20).f())

        @patch("toy.core:greet", unless=import_in_a_thread)
        def nothing(greet): pass
    """
    toys.plug_in("waits", source)
    assert run("import toy", features="waits,other").stdout == "other(1)\n"


def test_an_import_that_fails_raises_as_ever_and_a_retry_is_patched(run, toys):
    toys.write("flaky.py", "import os\nos.environ['READY']\ndef f(): return 1")
    toys.tagger("tag", "flaky:f")
    code = """
        import os
        try:
            import flaky
        except KeyError as error:
            print(error)
        os.environ["READY"] = "1"
        import flaky
        print(flaky.f())
    """
    assert run(code, features="tag").stdout == "'READY'\ntag(1)\n"


def test_threads_that_import_at_once_all_see_the_patch_once(run, toys):
    toys.write("slow.py", "import time\ndef f(): return 1\ntime.sleep(0.2)")
    toys.tagger("tag", "slow:f")
    code = """
        from concurrent.futures import ThreadPoolExecutor

        def work(_):
            from slow import f
            return f()

        print(set(ThreadPoolExecutor(8).map(work, range(8))))
    """
    assert run(code, features="tag").stdout == "{'tag(1)'}\n"


def test_enable_waits_for_a_thread_that_is_half_way_through_the_import(run, toys):
    toys.write("slow.py", "import __main__, time\n__main__.started.set()\ntime.sleep(0.5)\ndef f(): return 1")
    toys.tagger("tag", "slow:f")
    code = """
        import threading, autopatch
        started = threading.Event()
        threading.Thread(target=__import__, args=["slow"]).start()
        started.wait()
        autopatch.enable("tag")
        import slow
        print(slow.f())
    """
    assert run(code).stdout == "tag(1)\n"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_are_patched_and_can_be_sent_a_patched_function(run, toys, method):
    code = f"""
        import multiprocessing

        def first_import():
            import toy
            return toy.greet()

        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                print(pool.apply(first_import))
                import toy
                print(pool.apply(toy.greet, ["child"]))
    """
    assert run(code, features="shout").stdout == "HELLO YOU\nHELLO CHILD\n"


def test_a_subprocess_is_patched(run, toys):
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {GREET!r}], check=True)"
    assert run(code, features="shout").stdout == "HELLO YOU\n"


def test_a_fork_while_another_thread_switches_patches_leaves_no_lock_held(run, toys):
    toys.copy(forks.__file__)
    assert run(PROGRAMS / "fork_while_switching.py").stdout == "{0}\n"


@pytest.fixture
def lazy(toys):
    """A feature laid out as the built-in ones are. Plug-ins cannot declare these hooks."""
    header = "import sys\nfrom autopatch.engine.patch import patch, setup\n"
    toys.write("early.py", header + "@setup()\ndef note():\n print(hasattr(sys.modules['toy'], 'greet'))\n yield")
    toys.write("unloadable.py", header + "from toy import gone\n@patch('toy:greet')\ndef never(greet): pass")
    toys.copy(PROGRAMS / "lazy.py")


def test_modules_of_patches_load_around_their_library(run, lazy):
    code = "import sys; from lazy import *; enable(); states(); assert 'plug_shout' not in sys.modules"
    code += f"; {GREET}; states()"
    result = run(code)
    assert result.stdout == "waiting waiting waiting\nFalse\nHELLO YOU\napplied applied failed\n"
    assert "could not load its patches in unloadable: ImportError" in result.stderr


def test_it_is_too_late_for_a_before_import_hook_once_the_library_is_in(run, lazy):
    result = run(f"import toy; from lazy import *; enable(); {GREET}; states()")
    assert result.stdout == "HELLO YOU\nskipped applied failed\n"


def test_threads_that_import_at_once_wait_for_the_modules_of_patches(run, toys, lazy):
    toys.write("unloadable.py", "from plug_shout import upper_case")
    code = """
        import lazy
        from concurrent.futures import ThreadPoolExecutor

        def work(_):
            from toy import greet
            return greet()

        lazy.enable()
        print(set(ThreadPoolExecutor(8).map(work, range(8))))
    """
    toys.write("plug_shout.py", "import time; time.sleep(0.2)" + (toys.folder / "plug_shout.py").read_text())
    result = run(code)
    assert (result.stdout, result.stderr) == ("False\n{'HELLO YOU'}\n", "")
