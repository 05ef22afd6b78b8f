from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.slow
@pytest.mark.quick_imports
def test_the_demo_resumes_a_killed_job_from_the_bucket(run):
    stdout = run(["-m", "scripts.demo"], cwd=ROOT).stdout
    assert "resuming from s3://demo/run/checkpoints/epoch-" in stdout
    listed = [line.split()[1] for line in stdout.splitlines() if "  s3://" in line and not line.endswith("/")]
    names = ["checkpoints/epoch-007.pt", "checkpoints/epoch-008.pt", "metrics.csv", "model.pt"]
    assert listed == [f"s3://demo/run/{name}" for name in names]
    assert stdout.endswith("The weights are identical\n")


@pytest.mark.slow
@pytest.mark.quick_imports
def test_without_autopatch_the_example_never_reaches_the_bucket(run, bucket):
    run(ROOT / "examples" / "train.py", f"{bucket.url}/run", "--epochs", "1", check=False)
    assert bucket.keys() == []
    assert (run.cwd / "s3:").is_dir()
