"""Test programs in linted files, with a function for each case.

The program, `programs/saving.py`, is ordinary user code. It runs as `__main__`, and then one function is called:

    import os

    import torch

    ROOT = os.environ["ROOT"]  # set by the `petrel` fixture

    def check_round_trip():  # a function named check_* asserts for itself
        torch.save(1, ROOT + "/a.pt")
        assert torch.load(ROOT + "/a.pt") == 1

    def save(name):  # any other is run by a test of its own, whose arguments arrive as strings
        torch.save(1, f"{ROOT}/{name}")

The test module reads the names from the source, so it imports none of the program's libraries:

    SAVING = Program(__file__, "programs/saving.py")

    @pytest.mark.parametrize("case", SAVING.checks, ids=str)
    def test_saving(petrel, case):
        petrel(case)  # or run(case, features="petrel")

    def test_the_object_arrives(petrel, bucket):
        petrel(SAVING.save, "b.pt")
        assert bucket.files() == ["b.pt"]

Each case has a process of its own, with its own folders, bucket, output and exit status. That process is a fork of an
interpreter that has already imported the libraries at the top of the program; see warm.py. `warm=False` gives a case a
new interpreter instead, as `run.start` always does, and `warm=True` gives a fork to a script or a string of code.
"""

import ast
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    file: Path
    function: str

    def __str__(self):
        return self.function.removeprefix("check_")


class Program:
    """Has an attribute for each function of the file at `path`, which is relative to the test module's folder."""

    def __init__(self, test_module, path):
        self.file = Path(test_module).parent / path
        tree = ast.parse(self.file.read_text(encoding="utf-8"))
        self._cases = {node.name: Case(self.file, node.name) for node in tree.body if isinstance(node, ast.FunctionDef)}

    @property
    def checks(self):
        found = [case for name, case in self._cases.items() if name.startswith("check_")]
        assert found, f"{self.file} has no check_* function"
        return found

    def __getattr__(self, name):
        if name not in vars(self).get("_cases", ()):
            raise AttributeError(f"the program has no function {name}")
        return self._cases[name]
