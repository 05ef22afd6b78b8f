"""Shared by every feature: the ranks on other nodes need the same features as the launcher."""

import os
import re
import shlex
from collections.abc import Callable
from typing import Any

from autopatch.base import log
from autopatch.engine.patch import patch

_OURS = re.compile(r"_?AUTOPATCH(_\w+)?", re.ASCII)
_SECRET_NAME = re.compile(r"AUTH|CREDENTIAL|KEY|PASS|SECRET|TOKEN", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"://[^/@\s]*:[^@\s]*@")


@patch("deepspeed.launcher.multinode_runner:MultiNodeRunner.__init__")
def forward_settings(initialize: Callable[..., None], self: Any, /, *args: Any, **kwargs: Any) -> None:
    """Pass the `AUTOPATCH` variables to the other nodes of a DeepSpeed job, except any that may hold a secret.

    Why: the launcher forwards a fixed list of variables, so the ranks would run unpatched.
    """
    initialize(self, *args, **kwargs)
    if self.name == "slurm":  # srun forwards everything, and would cut a value that is named at its first comma
        return
    for name, value in os.environ.items():
        if not _OURS.fullmatch(name):
            continue
        if _SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value):
            log.warning(f"{name} may hold a secret, so it is not passed to other nodes on the command line")
        else:
            # Not `add_export`: a shell expands `$` inside its quotes, and mpirun takes them for part of the value.
            self.exports[name] = _for_pdsh(value) if self.name == "pdsh" else value


def _for_pdsh(value: str) -> str:
    """pdsh expands `%h` and its like, and then hands the command to a shell."""
    return shlex.quote(value).replace("%", "%%")
