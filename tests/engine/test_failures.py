"""Patches that cannot be applied, version ranges, strict mode and the exit status."""

import pytest

from tests.rigs.toys import GREET

STRICT = {"AUTOPATCH_STRICT": "1"}
STATE = "; import autopatch; print(*autopatch.status()[0][2:4], sep=': ')"


@pytest.mark.parametrize(
    ("target", "reason"), [("toy:gone", "has no attribute 'gone'"), ("toy:__version__", "is a str, not a function")]
)
def test_a_patch_that_cannot_be_applied_warns_once_and_the_rest_work(run, toys, target, reason):
    toys.tagger("bad", target)
    result = run(GREET + STATE, features="bad,shout")
    greeting, state = result.stdout.splitlines()
    assert greeting == "HELLO YOU"
    assert state.startswith("failed: ") and reason in state
    (line,) = result.stderr.splitlines()
    assert "bad.tag could not be applied" in line and reason in line


def test_a_patch_that_fails_on_its_second_target_leaves_the_first_alone(run, toys):
    toys.tagger("half", options="'toy.core:gone'")
    assert run(GREET + "; print(type(toy.greet).__name__)", features="half").stdout == "hello you\nfunction\n"


def test_two_patches_of_one_name_are_reported(run, toys):
    source = "from autopatch import patch\na = patch('toy:greet')(lambda f: 1)\nb = patch('toy:greet')(lambda f: 2)"
    toys.plug_in("twins", source)
    assert "two patches are named twins.<lambda>" in run(GREET, features="twins").stderr


@pytest.mark.parametrize(
    ("version", "applies"),
    [
        ("2.5.1-239-ab24-releases/2/5.1", True),
        ("2.1", True),
        ("2.1.0a0+git1234", True),
        ("2.10.0+cpu", True),
        ("2.0.1", False),
        ("3.0", False),
        ("dev", False),
    ],
)
def test_version_ranges(run, toys, version, applies):
    toys.write("ranged.py", f"__version__ = {version!r}\ndef f(): return 1")
    toys.tagger("tag", "ranged:f", "requires='ranged>=2.1,<3'")
    result = run("import ranged; print(ranged.f())" + STATE, features="tag")
    if applies:
        assert (result.stdout, result.stderr) == ("tag(1)\napplied: wraps ranged:f\n", "")
    else:
        assert result.stdout == f"1\nskipped: needs ranged>=2.1,<3, found {version}\n"
        assert result.stderr.count(f"found {version}") == 1


def test_the_version_comes_from_metadata_when_the_module_has_none(run, toys):
    toys.distribution("toy_extras", "1.5")
    toys.tagger("tag", options="requires='toy-extras>=2'")
    assert run(GREET + STATE, features="tag").stdout == "hello you\nskipped: needs toy-extras>=2, found 1.5\n"


def test_unless_skips_quietly_even_when_strict(run, toys):
    toys.tagger("tag", options="unless=lambda: 'not needed here'")
    result = run(GREET + STATE, features="tag", env=STRICT)
    assert (result.stdout, result.stderr) == ("hello you\nskipped: not needed here\n", "")


@pytest.mark.parametrize(("target", "options"), [("toy:gone", ""), ("toy:greet", "requires='toy>=9'")])
def test_strict_ends_the_program_at_the_import(run, toys, target, options):
    toys.tagger("bad", target, options)
    result = run("print('before'); import toy; print('after')", features="bad", env=STRICT, check=False)
    assert (result.returncode, result.stdout) == (1, "before\n")
    assert "fatal because AUTOPATCH_STRICT" in result.stderr


def test_strict_fails_a_program_that_swallows_the_exit_and_keeps_its_buffers(run, toys):
    toys.tagger("bad", "toy:gone")
    code = """
        never_closed = open("log.txt", "w")
        never_closed.write("kept")
        try:
            import toy
        except BaseException:
            print("swallowed")
    """
    result = run(code, features="bad", env=STRICT, check=False)
    assert (result.returncode, result.stdout) == (1, "swallowed\n")
    assert (run.cwd / "log.txt").read_text() == "kept"


@pytest.mark.parametrize("on_interrupt", ["default_int_handler", "SIG_IGN"])
def test_strict_in_a_thread_stops_the_main_thread(run, toys, on_interrupt):
    toys.tagger("bad", "toy:gone")
    code = """
        import signal, sys, threading, time
        signal.signal(signal.SIGINT, getattr(signal, sys.argv[1]))
        threading.Thread(target=__import__, args=["toy"]).start()
        for _ in range(3000):
            time.sleep(0.01)
        print("went on")
    """
    result = run(code, on_interrupt, features="bad", env=STRICT, check=False)
    assert result.returncode != 0 and result.stdout == ""


def test_exit_tasks_run_last_in_order_and_a_failure_sets_the_status(run):
    code = """
        import atexit
        from autopatch.base import shutdown
        shutdown.at_exit(lambda: print("third"), order=2)
        shutdown.at_exit(lambda: print("second") or 1 / 0, order=1)
        atexit.register(print, "first")
    """
    result = run(code, check=False)
    assert (result.returncode, result.stdout) == (1, "first\nsecond\nthird\n")
    assert "at exit: ZeroDivisionError" in result.stderr


def test_a_forked_child_does_not_inherit_a_failure(run):
    code = """
        import os
        from autopatch.base import shutdown
        shutdown.fail("lost")
        if os.fork():
            print(os.wait()[1])
    """
    result = run(code, check=False)
    assert (result.returncode, result.stdout) == (1, "0\n")
