"""Start autopatch in a process under `autopatch run`. Any Python may import this, so the syntax is plain."""

import os
import sys


class Start(Warning):
    """Named in PYTHONWARNINGS, only so that `python -S` imports this module."""


def _start():  # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    # Take our filter out again: unittest and pytest show fewer warnings when there is any.
    sys.warnoptions = [option for option in sys.warnoptions if __name__ not in option]
    if not os.environ.get("AUTOPATCH"):
        return
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.stderr.write("autopatch: warning: " + sys.executable + " is older than 3.10, so nothing is patched\n")
        return

    from importlib.util import find_spec

    if not (find_spec("autopatch") and find_spec("wrapt")):
        sys.path.extend(folder for folder in os.environ.get("_AUTOPATCH_PATH", "").split(os.pathsep) if folder)

    import autopatch

    autopatch._boot()


_start()
