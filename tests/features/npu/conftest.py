import os
from pathlib import Path

import pytest


@pytest.fixture
def run_on(run):
    """`run_on(machine, program)`: `machine` is an environment from a rig, and `programs/` is on the path."""

    def run_on(machine, program, *args, features="npu", env=None, **options):
        env = env or {}
        path = filter(None, [Path(__file__).with_name("programs"), env.get("PYTHONPATH"), machine.get("PYTHONPATH")])
        env = machine | env | {"PYTHONPATH": os.pathsep.join(map(str, path))}
        return run(program, *args, features=features, env=env, **options)

    return run_on
