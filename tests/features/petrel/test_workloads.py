"""Ordinary scripts, unchanged, give the same result in a bucket as on a disk."""

import os
import re
from pathlib import Path

import pytest

from autopatch.features import BUILT_IN
from tests.rigs.versions import has, needs

pytestmark = pytest.mark.quick_imports

TESTS = Path(__file__).resolve().parents[2]
WORKLOADS = TESTS / "workloads"
PLAIN = ["plain_torch", "tables"]
TRANSFORMERS = ["spm_train", "hf_pretrained", "hf_trainer"]
STACK = ["accelerate_state", "mm_runner", "hf_datasets", "lightning_fit"]
# Without `cpu` to fall back on, strict mode would end a run that finds no NPU.
FEATURES = "npu,cpu,petrel"
WITH_ASYNC_SAVE = [",".join(BUILT_IN) if has("torch>=2.10") else f"{FEATURES},async-save", "async-save"]
# With an older torch these fail on a disk too: it lacks their interfaces, or gloo lacks a collective.
RANKS = ["ds_zero2", "ds_zero13", "dcp_ranks"]


def result_of(process):
    (line,) = [line for line in process.stdout.splitlines() if line.startswith("RESULT")]
    return line


def comparable(names):
    """mmengine and TensorBoard name files after the time."""
    return sorted({re.sub(r"\d{8}_\d{6}|(?<=tfevents)\..*", "TIME", str(name)) for name in names})


def files_in(folder):
    return comparable(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def compare(run, bucket, tmp_path):
    def compare(name, *feature_sets):
        script = WORKLOADS / f"{name}.py"
        expected = result_of(run(script, tmp_path / "disk", env={"HF_HOME": tmp_path / "hf"}))
        paths = [str(TESTS / "rigs" / "no_small_saves"), *filter(None, [run.env.get("PYTHONPATH")])]
        env = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "AUTOPATCH_STRICT": 1}
        for number, features in enumerate(feature_sets):
            is_remote = "petrel" in features
            root = f"{bucket.url}/{number}" if is_remote else tmp_path / str(number)
            result = run(script, root, features=features, env=env)

            assert result_of(result) == expected
            files = comparable(bucket.files(f"{number}/")) if is_remote else files_in(root)
            assert files == files_in(tmp_path / "disk")
            assert not list(run.cwd.iterdir())
            assert not list(run.cache.glob("*/spool/*"))
            assert not re.findall(r"autopatch: (?!npu: found no NPU).*", result.stderr)

    return compare


@pytest.mark.parametrize(
    "name",
    [
        "images",
        *(pytest.param(each, marks=pytest.mark.slow) for each in (*PLAIN, *TRANSFORMERS, *STACK)),
        *(pytest.param(each, marks=[pytest.mark.slow, needs("torch>=2.5")]) for each in RANKS),
    ],
)
def test_same_result_and_files_as_on_a_disk(compare, name):
    if chosen := os.environ.get("WORKLOAD_FEATURES"):
        compare(name, chosen)
    elif name == "hf_trainer":
        compare(name, FEATURES, *WITH_ASYNC_SAVE)
    else:
        compare(name, FEATURES)


@pytest.mark.slow
def test_plain_torch_with_async_save(compare):
    compare("plain_torch", *WITH_ASYNC_SAVE)


@pytest.mark.parametrize(
    "name", ["images", *(pytest.param(each, marks=pytest.mark.slow) for each in ("plain_torch", "accelerate_state"))]
)
def test_without_the_feature_nothing_reaches_the_bucket(run, bucket, name):
    run(WORKLOADS / f"{name}.py", f"{bucket.url}/run", check=False)

    assert bucket.keys() == []
    assert [path.name for path in run.cwd.iterdir()] == ["s3:"]
