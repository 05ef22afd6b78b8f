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


@pytest.mark.slow
@pytest.mark.parametrize(("features", "outcome"), [(None, "is not a graph input"), ("onnx-fix", "right")])
def test_two_rewrites_of_one_tensor_keep_their_own_constants(run, features, outcome):
    code = """
        import torch

        class Twice(torch.nn.Module):
            def forward(self, x):
                return [
                    result
                    for low, high in ((1.0, 2.0), (3.0, 5.0), (-1.0, 4.0))
                    for result in (
                        x.clamp(low, 7.0).clamp(-7.0, high),
                        x.clamp(low, high).relu(),
                        x.maximum(torch.tensor(low)).minimum(torch.tensor(high)),
                        x.maximum(torch.tensor(low)).maximum(torch.tensor(high)),
                    )
                ]

        x = torch.linspace(-8, 8, 17)
        program = torch.onnx.export(Twice().eval(), (x,), verbose=False)
        try:
            print("right" if torch.equal(torch.stack(program(x)), torch.stack(Twice()(x))) else "wrong")
        except Exception as error:
            print(error)
    """
    assert outcome in run(code, features=features).stdout
