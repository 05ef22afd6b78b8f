from pathlib import Path

import pytest


@pytest.mark.slow
def test_safe_open_may_be_what_imports_torch(run):
    assert run(Path(__file__).with_name("programs") / "safetensors_first.py", features="cpu").stderr == ""
