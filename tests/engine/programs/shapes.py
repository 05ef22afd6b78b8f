"""A library with each kind of thing that a patch can wrap."""

import warnings


def function(a, b=2, *, c=3):
    """The docstring."""
    return a, b, c


def old():
    warnings.warn("going away", UserWarning, stacklevel=2)


def fails():
    raise KeyError("why")


class Base:
    def inherited(self):
        return type(self).__name__


class Box(Base):
    def method(self, x):
        return type(self).__name__, x

    @classmethod
    def make(cls, x):
        return cls.__name__, x

    @staticmethod
    def plain(x):
        return x

    @property
    def size(self):
        return self._size

    @size.setter
    def size(self, value):
        self._size = value


class Reader:
    kind = "reader"

    def __init__(self, path):
        self.path = path
