"""A repository whose own packages have the names of libraries. It writes them into its working directory."""

import importlib
import os
import sys
from pathlib import Path

import torch

ASKS = "import torch\nanswers = torch.cuda.is_available(), torch.ones(1).cuda().is_cuda\n"


def own(name, layout):
    assert name not in sys.modules
    file = Path(f"{name}.py" if layout == "module" else f"{name}/ops.py")
    file.parent.mkdir(exist_ok=True)
    file.write_text(ASKS)
    if layout == "package":
        file.with_name("__init__.py").touch()
    sys.path.insert(0, os.getcwd())
    module = importlib.import_module(name if layout == "module" else f"{name}.ops")
    assert module.answers == (True, True)


def real(name):
    """Runs in the library's own scope."""
    scope = vars(importlib.import_module(name))
    exec(ASKS, scope)
    assert scope["answers"] == (False, False) and torch.cuda.is_available()
