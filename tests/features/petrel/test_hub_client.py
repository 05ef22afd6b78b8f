import pytest

from tests.rigs.cases import Program
from tests.rigs.empty_hub import empty_hub
from tests.rigs.runner import messages

PROGRAM = Program(__file__, "programs/hub_client.py")


@pytest.fixture(scope="module")
def served():
    with empty_hub() as hub:
        yield hub


@pytest.fixture
def hub(served, run, bucket):
    for name in ("config.json", "text/vocab.txt", "weights.bin", ".cache/huggingface/.gitignore"):
        bucket.put(f"org/name/{name}", name.encode())
    bucket.put("org/name@refs--pr--1/config.json", b"other")
    run.env |= served.environment
    served.asked.clear()
    return served


@pytest.mark.parametrize("case", PROGRAM.checks, ids=str)
def test_the_bucket_answers(petrel, run, hub, case):
    done = petrel(case)
    assert hub.asked == [] and not messages(done)
    assert not list(run.cwd.iterdir())


def test_another_revision_and_a_dataset_go_to_the_hub(petrel, hub):
    (warning,) = messages(petrel(PROGRAM.misses))
    assert "org/name@v2 is not in" in warning
    assert {"/org/name/resolve/v2/config.json", "/datasets/org/name/resolve/main/config.json"} <= set(hub.asked)
