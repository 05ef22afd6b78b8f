"""What `doctor` prints with neither `--verbose` nor `--json`, and what it does in a repository's folder."""

import json
import math
import sys
from pathlib import Path

import pytest

from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY

COMMANDS = {"script": [Path(sys.executable).with_name("autopatch")], "module": ["-m", "autopatch"]}


def screen_lines(text):
    """In a terminal of 80 columns."""
    return sum(math.ceil(len(line) / 80) or 1 for line in text.splitlines())


def starting(prefix, text):
    return [line for line in text.splitlines() if line.startswith(prefix)]


@pytest.mark.parametrize("with_location", [False, True])
def test_every_feature_and_many_clusters_fit_a_screen(cli, run, bucket, no_ml_libraries, with_location):
    keys = f"host_base = {bucket.endpoint}\naccess_key = {ACCESS_KEY}\nsecret_key = {SECRET_KEY}\n"
    clusters = "".join(f"[cluster-{number}]\n" for number in range(40))
    (run.home / "petreloss.conf").write_text(f"[DEFAULT]\ndefault_cluster = cluster-0\n{keys}{clusters}")
    summary = cli("doctor", *[bucket.url] * with_location).stdout
    assert screen_lines(summary) <= 30 and summary.endswith("No problem found.\n")
    (storage,) = starting("Storage", summary)
    assert bucket.endpoint in storage and SECRET_KEY not in summary
    assert ("list, delete, write, read, pages" in storage) == with_location


def test_what_is_in_order_is_counted(cli, toys):
    toys.tagger("absent", "absent_library.part:f")
    toys.tagger("quiet", options="unless=lambda: 'not needed'")
    toys.tagger("loud")
    summary = cli("doctor", features="shout,absent,quiet,loud").stdout
    assert starting("Libraries", summary) == ["Libraries     1 not installed, 1 installed"]
    (patches,) = starting("Patches", summary)
    assert all(count in patches for count in ("2 applied", "1 waiting", "1 skipped"))


def test_many_long_warnings_fit_a_screen(cli, toys):
    toys.write("lib.py", "from autopatch.base import log\nfor n in range(20): log.warning(f'{n} ' * 300)\nf = len")
    toys.tagger("tag", "lib:f")
    summary = cli("doctor", features="tag").stdout
    assert screen_lines(summary) <= 30 and starting("Note", summary)[-1] == "Note: and 17 more"


def test_patches_that_fail_for_one_cause_are_one_entry(cli, toys):
    names = [f"tag{number}" for number in range(30)]
    for name in names:
        toys.tagger(name, options="requires='toy>=3'")
    result = cli("doctor", features=",".join(names), check=False)
    problem, advice = result.stdout.splitlines()[:2]
    assert problem.endswith(" and 25 more: skipped: needs toy>=3, found 2.0") and advice.startswith("  To do: install")
    assert result.returncode == 1 and result.stdout.count("needs toy>=3") == 1


@pytest.mark.slow
def test_every_problem_comes_first_in_full_with_what_to_do(cli, toys, bucket):
    toys.write("lib.py", "raise OSError('no driver ' * 100)")
    toys.tagger("broken", "lib:f")
    for number in range(40):
        toys.tagger(f"gone{number}", f"toy:gone{number}")
    features = ",".join(["shuot", "broken", *(f"gone{number}" for number in range(40))])
    summary, report = (cli("doctor", bucket.url, *flag, features=features, check=False) for flag in ([], ["--json"]))
    problems = [each for each in json.loads(report.stdout)["findings"] if each["level"] == "problem"]
    top = summary.stdout.partition("Installation")[0]
    assert {each["section"] for each in problems} == {"settings", "libraries", "patches", "storage"}
    in_full = [f"Problem: {each['name']}: {each['detail']}" for each in problems]
    assert starting("Problem", top) == [line.replace("lib: lib ", "lib: ") for line in in_full]  # named once
    assert top.startswith("Problem") and len(starting("  To do: ", top)) == 4
    assert summary.returncode == 1 and "No problem found" not in summary.stdout


def test_verbose_lists_every_finding(cli, toys):
    rows = [" ".join(line.split()) for line in cli("doctor", "--verbose", features="shout").stdout.splitlines()]
    findings = json.loads(cli("doctor", "--json", features="shout").stdout)["findings"]
    assert [row for row in rows if row.startswith("ok ")] == ["ok {name} {detail}".format_map(e) for e in findings]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("file", ["datasets.py", "datasets/__init__.py", "onnx.py"])
@pytest.mark.parametrize("on_pythonpath", [False, True])
def test_a_repositorys_namesake_is_passed_over_for_the_library(run, toys, command, file, on_pythonpath):
    library = file.removesuffix(".py").partition("/")[0]
    toys.write(f"{library}/__init__.py", "__version__ = '99'; f = len")
    toys.distribution(library, "99")
    toys.tagger("tag", f"{library}:f")
    (run.cwd / file).parent.mkdir(exist_ok=True)
    (run.cwd / file).write_text("open('ran', 'w').close(); 1 / 0")
    env = {"PYTHONPATH": f".:{toys.folder}"} if on_pythonpath else {}
    report = json.loads(run(COMMANDS[command], "doctor", "--json", features="tag", env=env).stdout)
    found = {each["name"]: each["detail"] for each in report["findings"]}
    assert found[library] == "99" and found["tag.tag"].startswith("applied")
    assert not (run.cwd / "ran").exists()


def test_a_namesake_of_a_library_that_is_not_installed_is_not_run(run, toys, bare_python):
    toys.tagger("tag", "datasets:f")
    (run.cwd / "datasets.py").write_text("open('ran', 'w').close(); 1 / 0")
    report = run(COMMANDS["module"], "doctor", "--json", features="tag", python=bare_python, check=False).stdout
    found = {each["name"]: (each["level"], each["detail"]) for each in json.loads(report)["findings"]}
    assert found["datasets"] == ("ok", "datasets is not installed") and found["tag.tag"][0] == "ok"
    assert not (run.cwd / "ran").exists()


def test_libraries_that_fail_for_one_cause_are_one_problem(cli, toys):
    names = [f"broken{number}" for number in range(20)]
    for name in names:
        toys.write(f"{name}_library.py", "raise ImportError('numpy is damaged')")
        toys.tagger(name, f"{name}_library:f")
    summary = cli("doctor", features=",".join(names), check=False).stdout
    (problem,) = starting("Problem", summary)
    assert "and 15 more" in problem and "numpy is damaged" in problem and screen_lines(summary) <= 30
