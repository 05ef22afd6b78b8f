"""Each case is wrong in stock and right with onnx-fix. When upstream mends one, its fix can go."""

import ast
import json
from pathlib import Path

import pytest

from tests.rigs.runner import Runner
from tests.rigs.versions import has
from tests.rigs.warm import EXPORTER

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]
HERE = Path(__file__).parent


def declared(file):
    """Each case's name, and whether onnx-fix is to refuse it."""
    return {
        node.name: any(keyword.arg == "refused" for keyword in call.keywords)
        for node in ast.parse(file.read_text()).body
        for call in getattr(node, "decorator_list", ())
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "case"
    }


FILES = sorted((HERE / "cases").glob("*.py"))
CASES = [each for file in FILES for each in declared(file).items()]
ADAPTIVE_MAXIMA = ["adaptive_max_pool2d_at_other_sizes", "adaptive_max_pool1d_keeps_nan_and_infinities"]
# There the stock export fails, and the rig would export many times over to find the case that is to blame.
LOUD_IN_STOCK = [] if has("torch>=2.13") else ["complex_alpha", "copy_of_a_row", *ADAPTIVE_MAXIMA]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """For stock and for the feature, each case's verdict. The rig exports many cases as one model."""

    def judge(features, names):
        run = Runner(tmp_path_factory.mktemp("cases"), quick_imports=True)
        result = run(HERE / "rig.py", *FILES, "--only", *names, features=features, env={"AUTOPATCH_STRICT": 1})
        return json.loads(result.stdout)

    return judge(None, dict(CASES).keys() - LOUD_IN_STOCK), judge("onnx-fix", dict(CASES))


def test_each_case_has_its_own_name():
    assert len(dict(CASES)) == len(CASES) > 0


@pytest.mark.parametrize(("name", "refused"), CASES, ids=[name for name, _ in CASES])
def test_stock_is_wrong_and_the_fix_is_right(verdicts, name, refused):
    stock, fixed = verdicts
    assert name in LOUD_IN_STOCK or stock[name].startswith("right" if name.startswith("control_") else "wrong")
    assert fixed[name].startswith("refused" if refused else "right")


@pytest.mark.parametrize(("features", "outcome"), [(None, "is not a graph input"), ("onnx-fix", "right")])
def test_two_rewrites_of_one_tensor_keep_their_own_constants(run, features, outcome):
    assert outcome in run(HERE / "programs" / "two_rewrites.py", warm=True, preload=EXPORTER, features=features).stdout
