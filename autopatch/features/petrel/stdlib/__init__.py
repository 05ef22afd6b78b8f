"""Python's standard library."""

import sys


def before_python_3_14() -> str | None:
    return "it is for Python 3.14 and later" if sys.version_info < (3, 14) else None
