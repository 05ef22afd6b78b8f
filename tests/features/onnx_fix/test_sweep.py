"""A seeded part of the sweep over PyTorch's operator samples."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.slow
@pytest.mark.quick_imports
def test_stock_is_wrong_somewhere_and_onnx_fix_leaves_only_accepted_mismatches(run, tmp_path):
    # Fails if the sweep exits with 1, which it does for a mismatch that is not accepted.
    run(["-m", "benchmarks.onnx_sweep"], "--quick", "--json", tmp_path / "verdicts.json", env={"PYTHONPATH": ROOT})
    outcomes = json.loads((tmp_path / "verdicts.json").read_text())
    statuses = {(each["stock"]["status"], each["fixed"]["status"]) for each in outcomes}
    assert {("right", "right"), ("wrong", "right")} <= statuses
    assert not any("unchecked" in pair for pair in statuses)
