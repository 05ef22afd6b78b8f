import sys
from pathlib import Path

import pytest

EXPLAINED = "shout.upper-case  (toy.core:greet)\n    Greet in capitals.\n\n    Why: toy mumbles.\n\n"


def test_list_shows_built_in_features_aliases_and_plug_ins(cli, toys):
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in cli("list", features="shout").stdout.splitlines()}
    assert rows["shout"] == "on Makes toy louder."
    assert rows["npu"].startswith("off CUDA code runs on Ascend")
    assert rows["s3"] == "The same as petrel"


def test_list_reports_a_broken_plug_in_and_shows_the_rest(cli, toys):
    toys.plug_in("broken", "1 / 0")
    result = cli("list", check=False)
    assert result.returncode == 1 and "ZeroDivisionError" in result.stderr and "shout" in result.stdout


def test_the_installed_command_is_the_module(run, cli):
    assert run(Path(sys.executable).with_name("autopatch"), "--version").stdout == cli("--version").stdout != ""


def test_no_command_shows_the_usage(cli):
    result = cli(check=False)
    assert result.returncode == 2 and result.stderr.startswith("usage: autopatch")


def test_explain_a_feature(cli, toys):
    assert cli("explain", "shout").stdout == f"shout: Makes toy louder.\n\n{EXPLAINED}"


@pytest.mark.parametrize("name", ["shout.upper-case", "Upper_Case"])
def test_explain_a_patch(cli, toys, name):
    assert cli("explain", name).stdout == EXPLAINED


def test_explain_needs_none_of_the_patched_libraries(cli, toys):
    toys.write("torch.py", "raise SystemExit('torch was imported')")
    assert "torch.serialization" in cli("explain", "npu").stdout


def test_explain_suggests_a_name(cli):
    result = cli("explain", "petral", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "did you mean 'petrel'?" in result.stderr
