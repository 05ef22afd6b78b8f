"""Find the line at which an export parts from the eager model, and say what to do about it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch

from autopatch.base import log
from autopatch.export.probes import recording
from autopatch.export.probes.axes import Guard
from autopatch.export.probes.eager import Eager
from autopatch.export.probes.recording import Call
from autopatch.export.probes.runtime import Runtime
from autopatch.export.source import Position

_Found = TypeVar("_Found")
_GLANCE = 16  # values, which rule out most tensors of the same shape
_WITH_TENSORS = "Compute it with tensors (torch.where for a branch, x.shape[0] for len(x))"
_SYMBOLIC = "Keep sizes out of Python's `if` and `int()` (use torch.cond, torch.where or torch.sym_int)"


@dataclass
class Cause:
    position: Position
    explanation: str = ""
    remedy: str = ""


def cause(eager: Eager, runtime: Runtime, inputs: Sequence[torch.Tensor], broken: Sequence[Guard] | None) -> Cause:
    """broken: the guards that do not hold for these inputs, or None if the model was traced and so has none."""
    if eager.has_one_tensor_twice and broken is not None and not broken:
        return Cause(
            Position(), "The example has one tensor in two places, so the export reads only one.", "Pass a clone."
        )
    departure = _if_possible(lambda: _departure(eager, runtime, inputs))
    position = departure.position if departure else Position()
    # Where every guard holds, the model's Python code did for these inputs what it did for the example.
    frozen = _if_possible(lambda: _frozen_value(eager, inputs, position)) if broken is None or broken else None
    if broken:
        return _broken_guard(broken, frozen[0].position if frozen else None, position, runtime)
    if frozen:
        call, now = frozen
        was = call.results[0]
        kept = f"{was:.6g}, and here it is {now:.6g}" if isinstance(was, float) else f"{was}, and here it is {now}"
        explanation = f"The trace kept the example's {kept if isinstance(was, int | float) else 'values'}."
        return Cause(call.position, explanation, f"{_WITH_TENSORS}, or {runtime.size_remedy}.")
    if departure:
        return Cause(position, f"The results part at `{departure.name}`.", f"{runtime.translation_remedy}.")
    return Cause(position, "", f"Look for a size or a value that is taken from the example, or {runtime.size_remedy}.")


def _broken_guard(broken: Sequence[Guard], frozen: Position | None, departure: Position, runtime: Runtime) -> Cause:
    """The model's own code made the guard, or else an operator's decomposition did."""
    own = [each for each in broken if each.lines]
    if frozen:
        guard, position = next((each for each in own if each.lines == frozen.lines), broken[0]), frozen
    elif own:  # in code that a trace does not run
        guard, position = own[0], Position(own[0].lines)
    else:
        guard, position = broken[0], departure
    remedy = _SYMBOLIC if frozen or own else guard.remedy or runtime.translation_remedy
    return Cause(position, f"The exporter assumed {guard.text}.", f"{remedy}, or {runtime.size_remedy}.")


def _if_possible(find: Callable[[], _Found]) -> _Found | None:
    """The failure stands without it."""
    try:
        return find()
    except Exception as error:
        log.debug(f"the cause of a mismatch was not found: {error!r}")
        return None


def _departure(eager: Eager, runtime: Runtime, inputs: Sequence[torch.Tensor]) -> Call | None:
    """The first call from which on the export computes nothing that the model does.

    Values are matched by content, as names and lines do not survive an export. One that was only fused away is
    excused by a later one that is found.
    """
    exported = defaultdict(list)
    for tensor in runtime.intermediates(inputs):
        exported[tensor.shape].append(tensor.reshape(-1))
    recorder = recording.Recorder(eager.model)
    with eager.guarded(inputs) as (copies, _), recorder:
        outputs = eager.call(copies)
    from_inputs = set(map(id, copies))
    calls = []
    for call in recorder.calls:
        if _tensors(call.results) and any(id(each) in from_inputs for each in call.arguments):
            from_inputs.update(map(id, _tensors(call.results)))
            calls.append(call)

    @cache
    def is_lacking(tensor: torch.Tensor) -> bool:
        is_computed = id(tensor) in from_inputs and not any(tensor is each for each in copies)
        return is_computed and not _is_among(tensor.cpu(), exported[tensor.shape], runtime.precision)

    # Back from the wrong outputs, until a call's arguments are all right.
    wrong, first = {id(each) for each in _tensors(outputs) if is_lacking(each)}, None
    for call in reversed(calls):
        if wrong.intersection(map(id, call.results)):
            first, sources = call, [each for each in _tensors(call.arguments) if is_lacking(each)]
            if not sources:
                break
            wrong.update(map(id, sources))
    return first


def _tensors(values: Sequence[Any]) -> list[torch.Tensor]:
    return [each for each in values if isinstance(each, torch.Tensor)]


def _is_among(tensor: torch.Tensor, candidates: Sequence[torch.Tensor], precision: torch.dtype) -> bool:
    values = tensor.reshape(-1).double()
    share = torch.finfo(precision).eps ** 0.5
    allowed = share * float(values.nan_to_num(0, 0, 0).abs().median()) if len(values) else 0

    def is_close(other: torch.Tensor, count: int) -> bool:
        return bool(torch.allclose(other[:count].double(), values[:count], share, allowed, equal_nan=True))

    return any(is_close(each, _GLANCE) and is_close(each, len(values)) for each in candidates)


def _frozen_value(eager: Eager, inputs: Sequence[torch.Tensor], departure: Position) -> tuple[Call, Any] | None:
    """The call that gives Python another value than it did for the example, and that value.

    Of several, those in the last module before the departure count: an earlier one did no harm.
    """
    example, probe = recording.traced(eager, eager.example), recording.traced(eager, inputs)
    departs = max((number for number, call in enumerate(probe) if call.position == departure), default=None)
    pending = defaultdict(list)
    for call in example:
        pending[call.position, call.name].append(call)
    differing = []
    for call in probe[: None if departs is None else departs + 1]:
        if (twins := pending[call.position, call.name]) and (twin := twins.pop(0)).results != call.results:
            differing.append((twin, call.results[0]))
    if departs is None:
        return next((each for each in differing if each[0].position.is_users), next(iter(differing), None))
    return next((each for each in differing if each[0].position.module == differing[-1][0].position.module), None)
