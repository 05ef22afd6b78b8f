"""Shared by every feature whose patches can run inside a compiled function."""

import sys
from collections.abc import Iterator

from autopatch.engine.patch import setup


@setup("torch._dynamo.trace_rules")
def stay_uncompiled() -> Iterator[None]:
    """Keep torch.compile from compiling autopatch's own code.

    Why: after a graph break it compiles whichever Python function runs next, and a patch is one.
    """
    rules = sys.modules["torch._dynamo.trace_rules"]
    rules.add("autopatch")
    entry = rules.SKIP_DIRS[-1]
    yield
    rules.SKIP_DIRS.remove(entry)
    rules._recompile_re()
