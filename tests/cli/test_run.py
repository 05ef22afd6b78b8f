import signal
import sys
from pathlib import Path

import pytest

from tests.rigs.toys import GREET

SPAWN = Path(__file__).with_name("programs") / "spawn.py"


def test_it_turns_features_on_and_passes_the_arguments_untouched(cli, toys):
    code = GREET + "; import sys; print(sys.argv[1:])"
    result = cli("run", "shout", "--", sys.executable, "-c", code, "--help", "--", "a b")
    assert (result.stdout, result.stderr) == ("HELLO YOU\n['--help', '--', 'a b']\n", "")


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -PIPE $$", -signal.SIGPIPE)])
def test_the_status_and_the_signals_are_the_commands_own(cli, toys, script, status):
    assert cli("run", "shout", "--", "sh", "-c", script, check=False).returncode == status


@pytest.mark.parametrize("flags", [["-S"], ["-uS"], ["-X", "utf8", "-S"]])
def test_python_without_site(run, cli, toys, flags):
    assert run([*flags, SPAWN], features="shout").stdout == "hello you hello child []\n"
    result = cli("run", "shout", "--", sys.executable, *flags, SPAWN)
    assert (result.stdout, result.stderr) == ("HELLO YOU HELLO CHILD []\n", "")


@pytest.mark.parametrize("flags", [[], ["-S"]])
def test_installed_on_pythonpath_and_started_through_a_shell(run, bare_python, toys, flags):
    command = [*flags, SPAWN]
    assert run(command, features="shout", python=bare_python).stdout == "hello you hello child []\n"
    shell = ["sh", "-c", '"$@"', "sh", bare_python, *command]
    result = run([*flags, "-m", "autopatch", "run", "shout", "--", *shell], python=bare_python)
    assert (result.stdout, result.stderr) == ("HELLO YOU HELLO CHILD []\n", "")


def test_the_programs_sitecustomize_and_path_are_as_ever(run, cli, toys):
    toys.write("sitecustomize.py", "print('customized')")
    code = "import sys, sitecustomize; print(sys.path, sitecustomize.__file__)"
    patched = cli("run", "shout", "--", sys.executable, "-u", "-c", code)
    assert patched.stdout.splitlines()[-2:] == run(["-c", code]).stdout.splitlines()


def test_an_isolated_python_works_through_the_pth_file_or_is_refused(cli):
    code = "import autopatch; print(autopatch.status()[0].feature)"
    assert cli("run", "npu", "--", sys.executable, "-I", "-c", code).stdout == "npu\n"
    result = cli("run", "npu", "--", sys.executable, "-IS", "-c", code, check=False)
    assert result.returncode == 2 and "-E or -I" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["shuot", "--", "echo", "ran"], 2, "did you mean 'shout'?"),
        (["shout", "--"], 2, "no command to run"),
        (["shout", "--", "no-such-program"], 127, "cannot run no-such-program: No such file"),
    ],
)
def test_bad_input(cli, toys, arguments, status, message):
    result = cli("run", *arguments, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
