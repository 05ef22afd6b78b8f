"""What was meant for a store, and lands on the local disk, is named."""

from pathlib import Path

import pytest

from autopatch.storage.fs.strays import foreign_scheme

pytestmark = pytest.mark.any_server

STRICT = {"AUTOPATCH_STRICT": 1}
CREATE = Path(__file__).with_name("programs") / "other_schemes.py"
SCHEMES = ["gs", "az", "abfs", "hdfs", "tos", "bos", "made-up"]


@pytest.fixture(autouse=True)
def with_gcsfs(run):
    """So that `gs://` is left to it."""
    (run.home / "gcsfs").mkdir()
    (run.home / "gcsfs/__init__.py").touch()
    run.env["PYTHONPATH"] = run.home


def prepare(run):
    for scheme in SCHEMES[3:]:
        (run.cwd / f"{scheme}:" / "b").mkdir(parents=True)


def test_creating_under_another_scheme_warns_once_and_works_as_before(run):
    prepare(run)
    result = run(CREATE, features="petrel")
    assert result.stdout == "" and (run.cwd / "made-up:/b/a").exists() and (run.cwd / "gs:/b/run").is_dir()
    for scheme, line in zip(SCHEMES, result.stderr.splitlines(), strict=True):
        assert f"does not serve {scheme}://" in line and "local disk" in line


def test_in_strict_mode_it_raises_and_creates_nothing(run):
    prepare(run)
    for scheme, line in zip(SCHEMES, run(CREATE, features="petrel", env=STRICT).stdout.splitlines(), strict=True):
        assert f"does not serve {scheme}://" in line
    assert not list(run.cwd.glob("*/b/*")) and not (run.cwd / "gs:").exists()


def test_reading_and_probing_another_scheme_stay_as_they_are(run):
    code = """
        import glob, os
        assert not (os.path.exists("gs://b/a") or os.path.isdir("https://host/a") or glob.glob("hdfs://b/*"))
        try:
            open("gs://b/a")
        except FileNotFoundError:
            print("absent")
    """
    result = run(code, features="petrel", env=STRICT)
    assert (result.stdout, result.stderr) == ("absent\n", "")


@pytest.mark.parametrize(
    "path", ["12:30:00", "run 12:30/a", "C:/a", "notes:", "out/lr:0.1/a", "a/step:/b", "logs:gs", 3]
)
def test_a_colon_is_not_a_scheme(path):
    assert foreign_scheme(path) is None


# `install` is not among the programs that work on locations.
SHELL = "os.system(f'install -D /dev/null {ROOT}/x/f')"


@pytest.mark.parametrize("strict", [0, 1])
def test_a_folder_that_a_shell_made_is_named_with_its_files(petrel, bucket, strict):
    native = "\nimport io; io.FileIO(ROOT + '/x/native', 'w').close(); print('goes on')"
    result = petrel(SHELL + native, env={"AUTOPATCH_STRICT": strict}, check=False)
    at_once, at_exit = result.stderr.splitlines()
    assert f"s3:/{bucket.name}/x/f'" in at_once and f"s3:/{bucket.name}/x/native'" in at_exit
    assert (result.returncode, result.stdout, bucket.keys()) == (strict, "goes on\n", [])

    again = petrel("os.system('true')", env=STRICT)
    assert again.stderr == ""  # that run's files are not this one's


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("subprocess.run('install -D /dev/null lab:s3://b/f', shell=True, cwd='sub')", "sub/lab:s3:/b/f"),
        ("os.chdir('sub'); os.popen('mkdir -p gs://b && touch gs://b/f').read(); os.chdir('..')", "sub/gs:/b/f"),
        ("os.system('cd sub && install -D /dev/null s3://b/f')", "sub/s3:/b/f"),
        ("os.fork() or (os.chdir('sub/deep'), os.system('install -D x s3:/f'), os._exit(0))", "sub/deep/s3:/f"),
        ("os.system('install -D /dev/null out/f')", "out/f"),
    ],
    ids=["a child's folder", "an earlier folder", "after cd", "a forked worker's folder", "a mapped folder"],
)
def test_other_places(petrel, run, bucket, code, named):
    (run.cwd / "sub" / "deep").mkdir(parents=True)
    (run.cwd / "sub" / "deep" / "x").touch()
    said = petrel(f"import subprocess\n{code}", env={"AUTOPATCH_PETREL_MAP": f"out={bucket.url}"}).stderr
    assert f"{run.cwd}/{named}'" in said


def test_the_search_does_not_fail_a_program_in_odd_surroundings(run):
    (run.cwd / "loop").symlink_to("loop")
    code = """
        import os, sys
        os.mkdir("gone"), os.chdir("gone"), os.rmdir("../gone")
        sys.path.clear()
        os.system("exit 1")
    """
    assert (
        run(code, features="petrel", env=STRICT | {"HOME": None, "AUTOPATCH_CACHE_DIR": None}).stderr.count("autopatch")
        == 0
    )
