"""What AUTOPATCH and the other variables do when the interpreter starts."""

import pytest

from tests.rigs.toys import GREET

LOADED = "import sys; print(*sys.modules)"


@pytest.mark.parametrize("value", [None, ""])
def test_off_imports_nothing_of_ours(run, value):
    assert not [name for name in run(LOADED, features=value).stdout.split() if name.startswith(("autopatch", "wrapt"))]


@pytest.mark.parametrize("value", [None, "", "0", "off", " NONE\r", '""', "shout,-shout", "-shout shout"])
def test_off_changes_nothing(run, toys, value):
    result = run(GREET, features=value)
    assert (result.stdout, result.stderr) == ("hello you\n", "")


@pytest.mark.parametrize(
    "value", ["a-b,c", "c;a-b", " a-b  c ", "A_B, C", '"a-b,c"', "'a-b' 'c'", "a-b,c\r", "c,,a-b,c,"]
)
def test_names_as_people_type_them(run, toys, value):
    toys.tagger("a-b")
    toys.tagger("c")
    result = run("import toy.core; print(toy.core.greet())", features=value)
    assert (result.stdout, result.stderr) == ("a-b(c(hello you))\n", "")


@pytest.mark.parametrize("left_out", ["-shout.upper-case", "-upper_case", "-Shout.Upper_Case"])
def test_one_patch_can_be_left_out(run, toys, left_out):
    toys.tagger("other")
    code = "import toy, autopatch; print(toy.greet(), *[(row.state, row.reason) for row in autopatch.status()][:1])"
    result = run(code, features=f"shout,other,{left_out}")
    assert (result.stdout, result.stderr) == ("other(hello you) ('skipped', 'left out by name')\n", "")


@pytest.mark.parametrize(
    ("word", "hint"),
    [
        ("petral", "did you mean 'petrel'?"),
        ("shuot", "did you mean 'shout'?"),
        ("-shout.uper-case", "did you mean 'shout.upper-case'?"),
        ("zzzzzz", "`autopatch list`"),
    ],
)
def test_an_unknown_name_warns_once_and_the_rest_work(run, toys, word, hint):
    result = run(GREET, features=f"{word},shout")
    assert result.stdout == "HELLO YOU\n"
    (line,) = result.stderr.splitlines()
    assert line.startswith("autopatch: warning: AUTOPATCH: unknown") and hint in line


@pytest.mark.parametrize("strict", ["1", "true", '"Yes"\r'])
def test_strict_stops_before_the_program_on_an_unknown_name(run, strict):
    result = run("print('ran')", features="petral", env={"AUTOPATCH_STRICT": strict}, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert "did you mean 'petrel'?" in line and "AUTOPATCH_STRICT" in line


@pytest.mark.parametrize(
    ("variable", "accepted"), [("AUTOPATCH_LOG", "debug, info, warning or error"), ("AUTOPATCH_STRICT", "1 or 0")]
)
def test_a_bad_setting_names_the_variable_and_the_accepted_forms(run, toys, variable, accepted):
    result = run(GREET, features="shout", env={variable: "loud"})
    assert result.stdout == "HELLO YOU\n"
    assert f"{variable}='loud'" in result.stderr and accepted in result.stderr


def test_log_levels_write_to_stderr_and_leave_logging_alone(run, toys):
    code = GREET + "; import logging; assert not logging.root.handlers and logging.root.level == logging.WARNING"
    loud = run(code, features="shout", env={"AUTOPATCH_LOG": "DEBUG"})
    assert (loud.stdout, loud.stderr) == ("HELLO YOU\n", "autopatch: debug: shout.upper-case: applied\n")
    assert run(code, features="shout,nonsense", env={"AUTOPATCH_LOG": "error"}).stderr == ""


def test_a_built_in_feature_waits_without_wrapt_or_an_entry_point_scan(run):
    loaded = set(run(LOADED, features="npu").stdout.split())
    assert "autopatch.features.npu" in loaded
    assert not loaded & {"wrapt", "torch", "importlib.metadata"}


def test_petrel_imports_neither_botocore_nor_torch(run):
    loaded = set(run("open(__file__).close()\n" + LOADED, features="petrel").stdout.split())
    assert "autopatch.features.petrel" in loaded
    assert not loaded & {"botocore", "torch"}


def test_the_programs_own_sitecustomize_still_runs(run, toys):
    toys.write("sitecustomize.py", "print('customized')")
    assert run(GREET, features="shout,nonsense").stdout == "customized\nHELLO YOU\n"


@pytest.mark.parametrize(
    ("source", "reason"), [("import absent_library", "absent_library"), ("x = 1", "holds @patch functions")]
)
def test_a_broken_plug_in_does_not_stop_the_others(run, toys, source, reason):
    toys.plug_in("broken", source)
    result = run(GREET, features="broken,shout")
    assert result.stdout == "HELLO YOU\n"
    assert "plug-in 'broken'" in result.stderr and reason in result.stderr


def test_an_unexpected_error_at_start_up_is_fatal_when_strict(run, toys):
    toys.write("plug_shout-1.0.dist-info/entry_points.txt", "").write_bytes(b"\xff\xfe")
    assert "could not start: UnicodeDecodeError" in run(GREET, features="shout").stderr
    result = run(GREET, features="shout", env={"AUTOPATCH_STRICT": "1"}, check=False)
    assert (result.returncode, result.stdout) == (1, "")
