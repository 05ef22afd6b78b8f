import os
from pathlib import Path

import pytest


@pytest.fixture
def run_on(run):
    """`run_on(machine, code)`: `machine` is an environment from the CANN rig, and the code can import `checkpoints`."""

    def run_on(machine, code, *args, features="npu", env=None, **options):
        env = machine | (env or {})
        path = [Path(__file__).parent, run.folder, *filter(None, [machine.get("PYTHONPATH")])]
        return run(code, *args, features=features, env=env | {"PYTHONPATH": os.pathsep.join(map(str, path))}, **options)

    return run_on
