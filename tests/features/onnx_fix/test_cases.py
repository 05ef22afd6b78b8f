"""Each case is wrong in stock and right with onnx-fix. When upstream mends one, its fix can go."""

import ast
import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def declared(file):
    """Each case's name, and whether onnx-fix is to refuse it."""
    return {
        node.name: any(keyword.arg == "refused" for keyword in call.keywords)
        for node in ast.parse(file.read_text()).body
        for call in getattr(node, "decorator_list", ())
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "case"
    }


@pytest.mark.slow
@pytest.mark.parametrize("features", [None, "onnx-fix"])
def test_stock_is_wrong_and_the_fix_is_right(run, features):
    files = sorted((HERE / "cases").glob("*.py"))
    cases = [each for file in files for each in declared(file).items()]
    assert len(dict(cases)) == len(cases) > 0
    verdicts = json.loads(run(HERE / "rig.py", *files, features=features, env={"AUTOPATCH_STRICT": 1}).stdout)
    right = {name: "refused" if refused else "right" for name, refused in cases}
    wanted = right if features else {name: "right" if name.startswith("control_") else "wrong" for name in right}
    assert {name: verdicts[name] for name in wanted if not verdicts[name].startswith(wanted[name])} == {}
