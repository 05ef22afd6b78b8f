"""Classes that take the place of those in `torch.cuda`, and make the target's objects."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

_users: Counter[str] = Counter()  # `npu` and `cpu` may both be on
_originals: dict[str, Any] = {}


class _StandIn(type):
    make: Callable[..., Any]
    recognizes: Callable[[Any], bool]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.make(*args, **kwargs) if "make" in vars(cls) else super().__call__(*args, **kwargs)

    def __instancecheck__(cls, instance: Any) -> bool:
        return super().__instancecheck__(instance) or ("make" in vars(cls) and cls.recognizes(instance))


def stand_in(
    name: str, bases: tuple[type, ...], make: Callable[..., Any], recognizes: Callable[[Any], bool], **attributes: Any
) -> type:
    members = {"__module__": "torch.cuda", "make": staticmethod(make), "recognizes": staticmethod(recognizes)}
    return _StandIn(name, bases, members | attributes)


def replacing(makers: Mapping[str, Callable[[Any], Any]]) -> Iterator[None]:
    """A `setup` that replaces attributes of `torch.cuda`. Each maker is given the original."""
    for name, make in makers.items():
        if not _users[name]:
            _originals[name] = getattr(torch.cuda, name)
            setattr(torch.cuda, name, make(_originals[name]))
        _users[name] += 1
    yield
    for name in makers:
        _users[name] -= 1
        if not _users[name]:
            setattr(torch.cuda, name, _originals.pop(name))
