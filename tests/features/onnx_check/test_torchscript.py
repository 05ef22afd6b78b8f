from functools import partial

import pytest

from tests.rigs.cases import Program
from tests.rigs.runner import messages

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]
EXPORTS = Program(__file__, "programs/torchscript.py")


@pytest.fixture
def checked(run):
    return partial(run, features="onnx-check", env={"AUTOPATCH_STRICT": 1})


@pytest.mark.parametrize("case", [EXPORTS.traced, EXPORTS.scripted], ids=str)
def test_a_right_export_passes(checked, case):
    (said,) = messages(checked(case))
    assert said.endswith(": whole model passed on the example and on 2 probes (fresh values); saved file loads")


def test_a_wrong_export_is_refused(checked, run):
    result = checked(EXPORTS.wrong, check=False)
    assert result.returncode == 1 and not list(run.cwd.iterdir())
    assert "mismatch: the whole model" in result.stderr and "4 in PyTorch, 1 in ONNX Runtime" in result.stderr
