import pytest

from tests.rigs.cases import Program
from tests.rigs.empty_hub import empty_hub
from tests.rigs.runner import messages

PROGRAM = Program(__file__, "programs/by_name.py")


@pytest.fixture(scope="module")
def hub():
    with empty_hub() as served:
        yield served


@pytest.mark.parametrize("case", [*PROGRAM.checks, PROGRAM.outage], ids=str)
def test_loading_by_name_and_by_location(petrel, run, hub, case):
    hub.asked.clear()
    done = petrel(case, env=hub.environment | {"AUTOPATCH_STRICT": 1})
    assert hub.asked == [] and not messages(done)
    assert not list(run.cwd.iterdir())
