"""Run the user's model on other inputs, and leave it, its tensors and the random streams as they were."""

import copy
import inspect
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy
import torch
from torch.utils._pytree import tree_map

from autopatch.compat import torch_modes
from autopatch.compat.torch_export import in_onnx_export
from autopatch.export.comparison import largest_changes
from autopatch.export.probes import rounding
from autopatch.export.probes.watching import NO_LIMIT, Limit, Watch
from autopatch.export.snapshot import Snapshot


@dataclass
class Run:
    outputs: list[torch.Tensor]
    watch: Watch
    drew_random_numbers: bool = False
    error: str = ""  # that the model raised


class Eager:
    """Make it before the export, which may change the model and the example. Each run starts from this state."""

    def __init__(
        self, model: Any, args: Any, kwargs: Any, mode: Callable[[], AbstractContextManager[Any]] = nullcontext
    ) -> None:
        """mode: in which the model is to run, beside the program's autocast."""
        self.model, self._mode = model, mode
        self.calls_eval = False
        self.as_exported = False  # whether `torch.onnx.is_in_onnx_export()` says yes
        self.needs_grad = False
        self.keeps_numbers = True  # among the outputs
        tensors = list(filter(_is_tensor, _leaves((args, kwargs))))
        self.has_one_tensor_twice = len(set(map(id, tensors))) < len(tensors)
        self._requires_grad = [each.requires_grad for each in tensors]
        self._call = _map_leaves(lambda leaf: leaf.detach().clone() if _is_tensor(leaf) else leaf, (args, kwargs))
        self.given = list(filter(_is_tensor, _leaves(self._call)))
        self.devices = [each.device for each in self.given]
        self.names = _names(model, *self._call)
        self.stand_in: Callable[[torch.Tensor], torch.Tensor] = lambda tensor: tensor  # for a fake one, a real one
        self._state = Snapshot(model)
        self._autocast = torch_modes.present_autocast()

    @cached_property
    def example(self) -> list[torch.Tensor]:
        return [self.stand_in(each).cpu() for each in self.given]

    @cached_property
    def _state_after_export(self) -> Snapshot:
        return Snapshot(self.model)

    def call(self, inputs: Sequence[torch.Tensor]) -> list[Any]:
        """The tensors and numbers that the model returns. Use it inside `guarded`."""
        pending = iter(inputs)
        args, kwargs = _map_leaves(lambda leaf: next(pending) if _is_tensor(leaf) else leaf, self._call)
        if self.calls_eval:
            self.model.eval()
        with self._mode():
            outputs = self.model(*args, **kwargs)
        kinds = torch.Tensor | int | float if self.keeps_numbers else torch.Tensor
        return [each for each in _leaves(outputs) if isinstance(each, kinds)]

    @contextmanager
    def guarded(
        self, inputs: Sequence[torch.Tensor], limit: Limit = NO_LIMIT, seed: int = 0
    ) -> Iterator[tuple[list[torch.Tensor], Watch]]:
        """Gives copies of the inputs, on the example's devices. Afterwards all is as before."""
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode(False))  # its tensors would spoil any cache that outlives the run
            stack.enter_context(torch.set_grad_enabled(self.needs_grad))
            copies = [each.to(device, copy=True) for each, device in zip(inputs, self.devices, strict=True)]
            for tensor, requires_grad in zip(copies, self._requires_grad, strict=True):
                tensor.requires_grad_(requires_grad and self.needs_grad)
            watch = Watch(copies, limit)
            stack.callback(self._state_after_export.restore)
            stack.callback(watch.undo_writes)
            self._state.restore()
            self._put_stand_ins()
            stack.enter_context(_seeded(seed, self.devices))
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")
            stack.enter_context(in_onnx_export(self.as_exported))
            stack.enter_context(torch_modes.operator_by_operator())
            stack.enter_context(self._autocast())
            stack.enter_context(watch)
            yield copies, watch

    def _put_stand_ins(self) -> None:
        for module in self.model.modules() if isinstance(self.model, torch.nn.Module) else ():
            for table in (vars(module), module._parameters, module._buffers):
                for name, tensor in list(table.items()):
                    if _is_tensor(tensor) and (real := self.stand_in(tensor)) is not tensor:
                        table[name] = real

    def run(self, inputs: Sequence[torch.Tensor], limit: Limit = NO_LIMIT, seed: int = 0) -> Run:
        with self.guarded(inputs, limit, seed) as (copies, watch):
            before = _random_state(self.devices)
            try:
                outputs = [*map(comparable, self.call(copies))]
            except Exception as error:
                first_line = str(error).strip().partition("\n")[0][:200]
                return Run([], watch, error=f"{type(error).__name__}: {first_line}")
            return Run(outputs, watch, before != _random_state(self.devices))

    def noise(self, inputs: Sequence[torch.Tensor], outputs: list[torch.Tensor], limit: Limit = NO_LIMIT) -> list[Any]:
        """How far rounding and the order of ties can move each of the outputs; see `largest_changes`."""
        modes = map(rounding.OtherRounding, range(rounding.RUNS))

        def run() -> list[torch.Tensor]:
            mode = next(modes)
            with self.guarded([*map(mode.moved, inputs)], limit) as (copies, _), mode:
                return [*map(comparable, self.call(copies))]

        try:
            return largest_changes(outputs, run, rounding.RUNS)
        except Exception:  # the model checks its inputs more exactly than rounding, or gives more or fewer outputs
            return [torch.zeros(each.shape, dtype=torch.float64) for each in outputs]


def comparable(value: Any) -> torch.Tensor:
    """A copy on the CPU, in the form that runtimes give: complex numbers are pairs, and quantised ones integers."""
    tensor = torch.as_tensor(value).detach().to("cpu", copy=True).resolve_conj().resolve_neg()
    if tensor.is_quantized:
        return tensor.int_repr()
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor)


def _map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    def one(leaf: Any) -> Any:
        if not isinstance(leaf, dict):
            return function(leaf)
        twin = copy.copy(leaf)  # of a kind that pytree does not know
        for key, value in leaf.items():
            twin[key] = _map_leaves(function, value)
        return twin

    return tree_map(one, tree)


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    _map_leaves(lambda leaf: found.append(leaf) or leaf, tree)  # type: ignore[func-returns-value]
    return found


def _names(model: Any, args: Any, kwargs: Any) -> list[str]:
    """For each tensor among the arguments, its key or its parameter."""

    def within(name: str, value: Any) -> Iterator[str]:
        if isinstance(value, dict):
            for key, each in value.items():
                yield from within(str(key), each)
        elif isinstance(value, list | tuple):
            for number, each in enumerate(value):
                yield from within(f"{name}.{number}", each)
        else:
            yield from [name] * sum(map(_is_tensor, _leaves(value)))

    parameters = []
    with suppress(TypeError, ValueError):  # a scripted model has no signature
        signature = inspect.signature(getattr(model, "forward", model))
        parameters = [name for name, each in signature.parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    parameters += (f"input_{number}" for number in range(len(parameters), len(args)))
    return [each for pair in (*zip(parameters, args, strict=False), *kwargs.items()) for each in within(*pair)]


def _generators(devices: Sequence[torch.device]) -> list[tuple[Any, torch.device]]:
    return [(getattr(torch, each.type), each) for each in set(devices) if each.type not in ("cpu", "meta")]


def _random_state(devices: Sequence[torch.device]) -> Any:
    states = [torch.get_rng_state(), *(module.get_rng_state(device) for module, device in _generators(devices))]
    _, key, position, *_ = numpy.random.get_state()
    return random.getstate(), key.tobytes(), position, [each.numpy().tobytes() for each in states]


@contextmanager
def _seeded(seed: int, devices: Sequence[torch.device]) -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(numpy.random.set_state, numpy.random.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        for module, device in _generators(devices):
            undo.callback(module.set_rng_state, module.get_rng_state(device), device)
            module.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        random.seed(seed)
        numpy.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        yield
