"""Shared by every feature that wraps one of TorchScript's operators."""

from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.engine.wrapper import unpatched


@patch("torch.jit._builtins:_find_builtin", aliases=["torch.jit._recursive:_find_builtin"])
def script_builtins(find: Function, /, fn: Any) -> Any:
    """Let TorchScript recognise the functions that we wrap.

    Why: it knows torch's operators by identity, and would try to compile our wrappers.
    """
    return find(fn) or find(unpatched(fn))
