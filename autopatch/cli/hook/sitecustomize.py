"""First on PYTHONPATH under `autopatch run`: starts autopatch, then the `sitecustomize` that this one hides."""

import sys

__import__("_autopatch_hook")  # also takes this folder off the path

_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
