"""The decorators that define a kernel. Their options only steer a compiler, which is never reached."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, NoReturn

from autopatch.features.cuda_libs.launches import cannot_launch


class OutOfResources(Exception):
    """Never raised, but code around a launch names it in `except`."""


class Config:
    def __init__(
        self, kwargs: dict[str, Any], num_warps: int = 4, num_stages: int = 3, num_ctas: int = 1, **options: Any
    ) -> None:
        self.kwargs, self.num_warps, self.num_stages, self.num_ctas = kwargs, num_warps, num_stages, num_ctas
        vars(self).update({"maxnreg": None, "pre_hook": None} | options)


class JITFunction:
    def __init__(self, fn: Any, **options: Any) -> None:
        update_wrapper(self, fn, updated=())
        self.fn = fn
        self.arg_names = list(inspect.signature(fn).parameters)
        vars(self).update(options)

    def __getitem__(self, grid: Any) -> Callable[..., NoReturn]:
        return self.run

    def run(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise cannot_launch(self, "triton is autopatch's stand-in, which compiles nothing")

    __call__ = warmup = run


def jit(fn: Any = None, **options: Any) -> Any:
    return partial(jit, **options) if fn is None else JITFunction(fn, **options)


def autotune(configs: list[Config], key: list[str], *args: Any, **options: Any) -> Callable[[Any], JITFunction]:
    return partial(JITFunction, configs=configs, keys=key, **options)


def heuristics(values: dict[str, Any]) -> Callable[[Any], JITFunction]:
    return partial(JITFunction, values=values)
