"""Each way to install brings the .pth file and takes it away again."""

import json

import pytest

from tests.rigs import installs
from tests.rigs.toys import GREET

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]

TRAIN = installs.ROOT / "examples" / "train.py"
WHERE = "import autopatch; print(autopatch.__file__)"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The arguments of `pip install` for each way."""
    folder = tmp_path_factory.mktemp("sources")
    source = installs.copy_source(folder / "source")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        installs.call(*git, *arguments, cwd=source)
    sdist, wheel = installs.build(source, folder / "dist")
    return {"wheel": [wheel], "sdist": [sdist], "editable": ["-e", source], "git": [f"git+{source.as_uri()}"]}


@pytest.fixture
def environment(tmp_path):
    fresh = installs.Environment(tmp_path / "venv")
    fresh.borrow_libraries()
    return fresh


@pytest.mark.parametrize("way", ["wheel", "sdist", "editable", "git"])
def test_the_pth_file_arrives_and_leaves(run, toys, sources, environment, way):
    environment.install(*sources[way])
    assert run(GREET, features="shout", python=environment.python).stdout == "HELLO YOU\n"
    assert (environment.site_packages / "autopatch.start").exists()
    assert str(installs.ROOT / "autopatch") not in run(WHERE, python=environment.python).stdout

    environment.pip("uninstall", "--yes", "autopatch")
    result = run(GREET, features="shout", python=environment.python)
    assert (result.stdout, result.stderr) == ("hello you\n", "")
    assert [path.name for path in environment.site_packages.iterdir()] == ["borrowed.pth"]


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(run, bucket, sources, environment, way):
    environment.install(*sources[way])
    options = {"features": "npu,petrel", "python": environment.python}
    run(TRAIN, bucket.url, "--epochs", "1", **options)
    resumed = run(TRAIN, bucket.url, "--epochs", "2", env={"AUTOPATCH_CACHE_DIR": run.folder / "empty"}, **options)
    assert resumed.stdout.startswith(f"resuming from {bucket.url}/checkpoints/epoch-001.pt\nepoch 2:")
    assert bucket.files() == ["checkpoints/epoch-001.pt", "checkpoints/epoch-002.pt", "metrics.csv", "model.pt"]
    assert list(run.cwd.iterdir()) == []


def test_pip_install_target_needs_autopatch_run_and_doctor_says_so(run, toys, sources, environment):
    environment.install("--target", toys.folder, *sources["wheel"])
    python = environment.python
    assert run(GREET, features="shout", python=python).stdout == "hello you\n"
    assert run(["-m", "autopatch", "run", "shout", "--", python, "-c", GREET], python=python).stdout == "HELLO YOU\n"
    report = run(["-m", "autopatch", "doctor", "--json"], features="shout", python=python, check=False).stdout
    (problem,) = (each for each in json.loads(report)["findings"] if each["level"] == "problem")
    assert "pip install --target" in problem["detail"]
