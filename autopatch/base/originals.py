"""Functions of the standard library as they were before any patch, ours or the program's.

They also outlast the interpreter's shutdown, which takes `open` out of the builtins before the last finalizers run.
"""

from _io import open
from fcntl import flock
from posix import scandir

__all__ = ["flock", "open", "scandir"]
