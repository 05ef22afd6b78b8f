"""A stand-in for xFormers' operators."""

from . import ops

__all__ = ["ops"]
__version__ = "0.0.32"
