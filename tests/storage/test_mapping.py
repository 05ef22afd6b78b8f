"""AUTOPATCH_PETREL_MAP."""

import os
from pathlib import Path

import pytest

from autopatch.base import settings
from autopatch.storage import location, mapping


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Gives each folder with its location, and the problem if there is one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUN", "7")

    def call(value):
        monkeypatch.setenv("AUTOPATCH_PETREL_MAP", value)
        problems = settings.problems(mapping.load)
        return {os.path.relpath(each.folders[0]): each.remote for each in location.mounts}, "".join(problems)

    yield call
    location.mounts.clear()


def test_hard_coded_paths_go_to_the_bucket_and_their_neighbours_stay(petrel, run, bucket):
    data = run.folder / "data"
    bucket.put("sets/a.txt", b"input")
    pairs = (
        f' ./checkpoints/ = {bucket.url}/deep/ckpt, "{data}={bucket.url}/sets/",checkpoints/best={bucket.url}/best\r'
    )
    code = """
        import glob, pathlib, shutil
        os.makedirs("checkpoints/1", exist_ok=True)
        pathlib.Path("./checkpoints/1/a").resolve().write_text(open(sys.argv[1] + "/a.txt").read())
        shutil.copy("checkpoints/1/a", "checkpoints/best/a")
        assert glob.glob("./checkpoints/*/a") == ["./checkpoints/1/a"]
        os.makedirs("checkpoints-old/checkpoints")
        os.makedirs("scratch/checkpoints")
        shutil.rmtree("scratch")
        before = os.path.abspath("checkpoints/1/a")
        os.chdir("checkpoints-old")
        assert open(before).read() == open("checkpoints/1/a").read() == "input"
    """
    assert petrel(code, data, env={"AUTOPATCH_PETREL_MAP": pairs}).stderr == ""
    assert bucket.files() == ["best/a", "deep/ckpt/1/a", "sets/a.txt"]
    assert [path.name for path in run.cwd.iterdir()] == ["checkpoints-old"]


@pytest.mark.slow
def test_a_workload_with_a_mapped_root(run, bucket):
    workload = Path(__file__).parents[1] / "workloads" / "plain_torch.py"
    result = run(workload, "out", features="petrel", env={"AUTOPATCH_PETREL_MAP": f"out={bucket.url}/run"})
    assert "RESULT" in result.stdout and len(bucket.files("run/")) == 12 and not list(run.cwd.iterdir())


@pytest.mark.parametrize(
    ("value", "said"),
    [("out", "LOCAL=REMOTE"), ("s3://b/k=out", "LOCAL=REMOTE"), ("out=s3://", "LOCAL=REMOTE"), (".=s3://b", "working")],
)
def test_a_bad_value_is_named(run, value, said):
    result = run("pass", features="petrel", env={"AUTOPATCH_PETREL_MAP": value, "AUTOPATCH_STRICT": 1}, check=False)
    assert result.returncode == 1 and "AUTOPATCH_PETREL_MAP" in result.stderr and said in result.stderr


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("a=s3://b/m x=s3://b/x", {"a": "s3://b/m", "x": "s3://b/x"}),
        ("a=s3://b/m:x=lab:s3://b/x:./y=s3://b", {"a": "s3://b/m", "x": "lab:s3://b/x", "y": "s3://b"}),
        (":a = s3://b/m\tx = s3://b/x:", {"a": "s3://b/m", "x": "s3://b/x"}),
        ("'a=s3://b/m n' 'x y=s3://b/x'", {"a": "s3://b/m n", "x y": "s3://b/x"}),
        ("my data=s3://b/my runs/dt=12:30", {"my data": "s3://b/my runs/dt=12:30"}),
        ("lr=0.1=s3://tenant:b/m", {"lr=0.1": "s3://tenant:b/m"}),
        ("$PWD/a=s3://b/$RUN,${PWD}/x=s3://b/${RUN}x", {"a": "s3://b/7", "x": "s3://b/7x"}),
        ("$(pwd)/a=s3://b,`pwd`/x=s3://b", {"a": "s3://b", "x": "s3://b"}),
    ],
)
def test_pairs_as_people_type_them(load, value, expected):
    assert load(value) == (expected, "")


@pytest.mark.parametrize(
    "bad",
    [
        "x",
        "x=hdfs://b",
        "$UNSET/x=s3://b",
        "x=s3://b/${UNSET}",
        "x=s3://b/m n y=s3://b/y",
        "x=s3://b/m ./y=/tmp/y",
        "y=z x=s3://b",
        "x=s3://b|y=s3://c",
        "x=s3://b/x # a comment",
        "x=s3://b/x:/data",
        "x==s3://b",
        "x/*=s3://b",
        "[x=s3://b]",
        "./a=s3://b/other",
    ],
)
def test_a_bad_pair_is_named_and_the_good_ones_hold(load, bad):
    found, problem = load(f"a=s3://b/a,{bad},c=s3://b/c")
    assert found == {"a": "s3://b/a", "c": "s3://b/c"} and f"leaving out {bad!r};" in problem


@pytest.mark.parametrize("bad", ["x=https://h/a?sig=hidden", "x=https://me:hidden/x@h/a"])
def test_a_bad_pair_is_named_without_its_secret(load, bad):
    assert "x=https://" in (problem := load(bad)[1]) and "hidden" not in problem


def test_bad_settings_warn_once_each_and_the_job_works(petrel, run, bucket):
    bucket.put("large", bytes(1_000_000))
    pairs = f"$PWD/out={bucket.url}/m x={bucket.url}/x,bad"
    env = {"AUTOPATCH_PETREL_MAP": pairs, "AUTOPATCH_CACHE_SIZE": "lots", "AUTOPATCH_CACHE_DIR": bucket.url}
    result = petrel("for name in 'out/f', 'x/f': open(name, 'wb').write(open(ROOT + '/large', 'rb').read())", env=env)
    assert [name in line for name, line in zip(env, result.stderr.splitlines(), strict=True)] == [True] * 3
    assert bucket.get("m/f") == bucket.get("x/f") == bytes(1_000_000) and not list(run.cwd.iterdir())
