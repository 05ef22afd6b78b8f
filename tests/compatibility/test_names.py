"""Every feature, patch, variable, command and function of release 2dd9daf still works."""

import inspect
import json
import sys
from pathlib import Path

import pytest

import autopatch
from tests.rigs.petreloss import write_conf

HERE = Path(__file__).parent
PATCHES = (HERE / "data" / "patch_names.txt").read_text().split()
FEATURES = ["petrel", "npu", "cpu", "async-save", "onnx-check", "onnx-fix", "fake-weights", "lowmem", "openvino"]
GROUPS = {"s3": ["petrel"], "onnx": ["onnx-check", "onnx-fix", "fake-weights"]}
STATUS = "import autopatch, json; print(json.dumps([row._asdict() for row in autopatch.status()]))"
CLI = ["-m", "autopatch"]


def patches_of(feature):
    return [name for name in PATCHES if name.startswith(f"{feature}.")]


def first_words(text):
    return {line.split()[0] for line in text.splitlines() if line.strip()}


@pytest.mark.slow
@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_turns_on_and_each_of_its_patches_can_be_left_out(run, feature):
    names = patches_of(feature)
    result = run(STATUS, features=",-".join([feature, *names]), env={"AUTOPATCH_STRICT": "1"})
    states = {row["name"]: row["state"] for row in json.loads(result.stdout)}
    assert names and {name: states.get(name) for name in names} == dict.fromkeys(names, "skipped")


@pytest.mark.parametrize("group", GROUPS)
def test_a_group_stands_for_its_features(run, group):
    assert {row["feature"] for row in json.loads(run(STATUS, features=group).stdout)} == set(GROUPS[group])


def test_explaining_a_feature_shows_each_of_its_patches(run):
    said = json.loads(run(HERE / "explain_each.py", *FEATURES, *GROUPS).stdout)
    for name, features in ({each: [each] for each in FEATURES} | GROUPS).items():
        assert {patch for each in features for patch in patches_of(each)} <= first_words(said[name])


@pytest.mark.slow
def test_each_patch_is_explained_by_its_name(run):
    said = json.loads(run(HERE / "explain_each.py", *PATCHES).stdout)
    assert [name for name in PATCHES if not (said[name].startswith(f"{name} ") and "Why:" in said[name])] == []


def test_a_short_name_stands_for_a_patch(run):
    assert run([*CLI, "explain", "listdir"]).stdout.startswith("petrel.listdir ")
    states = {row["name"]: row["state"] for row in json.loads(run(STATUS, features="petrel,-listdir").stdout)}
    assert (states["petrel.listdir"], states["petrel.stat"]) == ("skipped", "applied")


BAD_VALUES = {
    "AUTOPATCH_STRICT": "perhaps",
    "AUTOPATCH_LOG": "loud",
    "AUTOPATCH_CACHE_DIR": "s3://bucket/cache",
    "AUTOPATCH_CACHE_SIZE": "plenty",
    "AUTOPATCH_PETREL_MAP": "nowhere",
    "AUTOPATCH_PETREL_HUB": "nowhere",
    "AUTOPATCH_ONNX_REPORT": "report.doc",
}


@pytest.mark.parametrize("variable", BAD_VALUES)
def test_a_variable_is_checked_at_start_up(run, variable):
    stderr = run("pass", features="petrel,onnx-check", env={variable: BAD_VALUES[variable]}).stderr
    assert stderr.count("autopatch: warning:") == 1 and variable in stderr


def test_strict_mode_and_the_log_level_have_their_effects(run):
    result = run("print('ran')", features="petrol", env={"AUTOPATCH_STRICT": "1"}, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "petrel.open-file" in run("pass", features="petrel", env={"AUTOPATCH_LOG": "debug"}).stderr


@pytest.mark.any_server
def test_the_storage_variables_have_their_effects(run, bucket):
    bucket.put("data/a", bytes(2_000_000))
    env = {
        "AUTOPATCH_PETREL_CONF": write_conf(run.folder / "clusters.conf", bucket.endpoint),
        "AUTOPATCH_PETREL_MAP": f"{run.cwd}/mapped=lab:{bucket.url}/data",
        "AUTOPATCH_CACHE_DIR": run.folder / "elsewhere",
        "AUTOPATCH_CACHE_SIZE": "7MB",
    }
    assert run("print(len(open('mapped/a', 'rb').read()))", features="petrel", env=env).stdout == "2000000\n"
    shown = run([*CLI, "cache"], env=env).stdout
    assert str(run.folder / "elsewhere") in shown and "1 file, 2.0 MB" in shown and "7.0 MB" in shown
    assert "removed  1 file" in run([*CLI, "cache", "clear"], env=env).stdout


def test_version_and_list(run):
    command = Path(sys.executable).with_name("autopatch")
    assert run([command, "--version"]).stdout.startswith("autopatch ")
    assert first_words(run([*CLI, "list"]).stdout) >= {*FEATURES, *GROUPS}


def test_run(run):
    rows = json.loads(run([*CLI, "run", "lowmem", "--", sys.executable, "-c", STATUS]).stdout)
    assert {row["feature"] for row in rows} == {"lowmem"}


@pytest.mark.any_server
def test_doctor_takes_its_flags_and_a_location(run, bucket):
    (run.home / "torch.py").write_text("raise ImportError('broken')")  # which ends the device's checks at once
    arguments = ["doctor", bucket.url, "--json", "--device", "--timeout", "30"]
    result = run([*CLI, *arguments], features="petrel,cpu", env={"PYTHONPATH": run.home}, check=False)
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"]) == (1, False)
    assert {tuple(each) for each in report["findings"]} == {("section", "name", "level", "detail")}
    assert {each["level"] for each in report["findings"] if each["section"] == "storage"} == {"ok"}


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        ("enable", ["*names"]),
        ("disable", ["*names"]),
        ("enabled", ["*names"]),
        ("status", []),
        ("patch", ["*targets", "aliases=()", "requires=None", "unless=None", "order=None"]),
    ],
)
def test_a_public_function_takes_its_arguments(function, parameters):
    found = inspect.signature(getattr(autopatch, function)).parameters.values()
    assert function in autopatch.__all__
    assert [str(each.replace(annotation=each.empty)) for each in found][: len(parameters)] == parameters
    assert all(each.default is not each.empty for each in list(found)[len(parameters) :])


def test_the_public_functions_work_together(run):
    run(HERE / "use_the_api.py")
