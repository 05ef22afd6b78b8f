"""AUTOPATCH_PETREL_MAP."""

from pathlib import Path

import pytest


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
