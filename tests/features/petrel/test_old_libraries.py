"""Data libraries that are older than any stack's, laid over the oldest stack, in strict mode."""

import pytest

from tests.features.petrel.test_fsspec import LEFT, OPERATIONS
from tests.features.petrel.test_tokenizers import train_sentencepiece
from tests.features.petrel.test_workloads import compare  # noqa: F401
from tests.rigs.tools import install_into, made_once
from tests.rigs.versions import needs

pytestmark = [pytest.mark.slow, needs("torch<2.2")]  # for that stack's Python and NumPy

OLD = ("pandas==1.5.3", "pyarrow==12.0.1", "fsspec==2023.6.0", "datasets==2.14.7")
OLDEST = ("pandas==1.3.5", "pyarrow==8.0.0", "fsspec==2022.5.0", "datasets==2.4.0", "sentencepiece==0.1.96")


def lay_over(run, pins):
    folder = made_once("-".join(pins).replace("==", "-"), lambda target: install_into(target, *pins))
    run.env |= {"PYTHONPATH": str(folder), "AUTOPATCH_STRICT": "1"}


@pytest.mark.quick_imports
@pytest.mark.parametrize("name", ["tables", "hf_datasets"])
def test_workloads(compare, run, name):  # noqa: F811
    lay_over(run, OLD)
    compare(name, "petrel")


@pytest.mark.parametrize("case", LEFT)
def test_fsspec(petrel, run, bucket, case):
    lay_over(run, OLDEST)
    petrel(getattr(OPERATIONS, case))
    assert bucket.files() == LEFT[case]


def test_sentencepiece(petrel, run, bucket):
    lay_over(run, OLDEST)
    train_sentencepiece(petrel, run, bucket)


LOSSES = {
    "pandas raises no error when its upload to a bucket fails (needs pandas>=1.4.3, found 1.3.5)": """
        import pandas

        pandas.read_csv(ROOT + "/a.csv").to_csv("local.csv")
        print("quiet so far")
        for name in "b.csv", "c.csv":
            pandas.read_csv("local.csv").to_csv(f"{ROOT}/{name}")
    """,
    "load_dataset cannot look for data files in a bucket (needs datasets>=2.14, found 2.4.0)": """
        import datasets, pytest

        datasets.Dataset.from_dict({"a": [1]}).save_to_disk(ROOT + "/saved")
        datasets.load_from_disk(ROOT + "/saved").to_json("local.json")
        datasets.load_dataset("json", data_files="local.json")
        print("quiet so far")
        for _ in range(2):
            with pytest.raises(OSError):
                datasets.load_dataset("json", data_files=ROOT + "/*.json")
    """,
}


@pytest.mark.parametrize("loss", LOSSES, ids=["pandas", "datasets"])
def test_a_loss_is_named_once_and_only_at_the_call_that_needs_it(petrel, run, bucket, loss):
    lay_over(run, OLDEST)
    bucket.put("a.csv", b"a\n1\n")
    ended = petrel(LOSSES[loss], check=False)
    assert ended.returncode == 1 and ended.stdout.endswith("quiet so far\n") and loss in ended.stderr

    warned = petrel(LOSSES[loss], env={"AUTOPATCH_STRICT": None})
    assert warned.stderr.count("autopatch:") == warned.stderr.count(loss) == 1
