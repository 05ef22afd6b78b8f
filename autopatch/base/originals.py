"""Functions of the standard library as they were before any patch, ours or the program's."""

from fcntl import flock
from posix import scandir

__all__ = ["flock", "scandir"]
