"""Shared by every feature whose patches can run inside a compiled function."""

import sys
from collections.abc import Iterator
from typing import Any

from autopatch.compat.torch import TRACE_RULES, skip_rules_module
from autopatch.engine.patch import Function, patch, setup
from autopatch.engine.wrapper import is_wrapper


@setup(skip_rules_module())
def stay_uncompiled() -> Iterator[None]:
    """Keep torch.compile from compiling autopatch's own code.

    Why: after a graph break it compiles whichever Python function runs next, and a patch is one.
    """
    rules = sys.modules[skip_rules_module()]
    rules.add("autopatch")
    entry = rules.SKIP_DIRS[-1]
    yield
    rules.SKIP_DIRS.remove(entry)
    rules._recompile_re()


@patch("torch._dynamo.trace_rules:lookup_inner", unless=TRACE_RULES.unmet)
def call_patches_from_compiled_code(lookup: Function, /, obj: Any, *args: Any, **kwargs: Any) -> Any:
    """Make torch.compile call a patched Python function, at the price of a graph break.

    Why: it would read the original's bytecode and so skip the patch.
    """
    rule = lookup(obj, *args, **kwargs)
    rules = sys.modules["torch._dynamo.trace_rules"]
    return rules.SkipFunctionVariable if rule is rules.UserFunctionVariable and is_wrapper(obj) else rule
