"""Rewrite arguments by name, in functions whose long signatures change from one release to the next."""

import inspect
from collections.abc import Callable
from typing import Any


class Arguments:
    """The arguments of one call. Nothing is checked, so a wrong call still gets the function's own error."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        parameters = inspect.signature(function).parameters.values()
        names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
        self._positions = {name: position for position, name in enumerate(names[: len(args)])}
        self.args, self.kwargs = list(args), dict(kwargs)

    def __getitem__(self, name: str) -> Any:
        """None for an argument that was not passed."""
        return self.args[self._positions[name]] if name in self._positions else self.kwargs.get(name)

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self._positions:
            self.args[self._positions[name]] = value
        elif value is not None or name in self.kwargs:
            self.kwargs[name] = value
