"""Every other name in triton. It can be imported, stored, subclassed and used in an annotation, but not called."""

from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from autopatch.features.cuda_libs.loading import lacks

from . import _kernels

# The real package defines these deep inside, and programs import them from there too.
_DEFINED = ("Config", "JITFunction", "OutOfResources", "autotune", "heuristics", "jit")


class Placeholder(ModuleType):
    """A module, because a name does not tell whether it is a submodule's."""

    def __getattr__(self, name: str) -> Any:
        return member(self.__name__, name)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"{lacks(self.__name__)}: it only lets kernels be defined")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Placeholder) and other.__name__ == self.__name__

    def __hash__(self) -> int:
        return hash(self.__name__)

    def __or__(self, other: object) -> Any:
        return Any

    __ror__ = __getitem__ = __or__

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type, ...]:
        return (type(self.__name__, (), {"__init__": self.__call__}),)

    def __instancecheck__(self, instance: object) -> bool:
        return False


def member(owner: str, name: str) -> Any:
    if name.startswith("__"):  # inspect, pickle and the import system probe every module for such names
        raise AttributeError(lacks(f"{owner}.{name}"))
    return getattr(_kernels, name) if name in _DEFINED else Placeholder(f"{owner}.{name}")


class _Loader:
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return Placeholder(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """It has no code."""


def spec_of(name: str) -> ModuleSpec:
    return ModuleSpec(name, _Loader(), is_package=True)  # type: ignore[arg-type]
