"""Kernels often share a module with their benchmarks, which are declared as it is imported."""

from collections.abc import Callable
from typing import Any

from . import _placeholders


class Benchmark:
    def __init__(self, *args: Any, **options: Any) -> None:
        vars(self).update(options)


def perf_report(benchmarks: Any) -> Callable[[Any], Any]:
    return lambda function: _placeholders.member(__name__, "Mark")


def __getattr__(name: str) -> Any:
    return _placeholders.member(__name__, name)
