"""The probes of one export, from the first run of the eager model to the verdict."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from autopatch.base import settings, strict
from autopatch.export.comparison import compare
from autopatch.export.probes import axes, blame, masks, own_inputs, recording, sizes
from autopatch.export.probes.axes import Axis, Dimension, Guard
from autopatch.export.probes.eager import Eager, Run
from autopatch.export.probes.judging import Judge, Outcome
from autopatch.export.probes.runtime import Runtime
from autopatch.export.probes.search import Failed, Search
from autopatch.export.probes.values import Values
from autopatch.export.probes.verdict import Failure, Verdict
from autopatch.export.source import Position


@dataclass
class Declaration:
    """What an export says of its inputs."""

    dimensions: Sequence[Dimension]
    names: Sequence[str]  # the export's own, or "" for an input that it dropped
    guards: Sequence[Guard] | None = None  # None for a trace, which records none
    example_is_checked: bool = False  # against what the exporter captured, so other outputs are the model's choice


def probe(eager: Eager, runtime: Runtime, declaration: Declaration) -> Verdict:
    """Call it inside `isolated`."""
    judge = Judge(eager, runtime)
    example = _on_example(eager, judge)
    if example.run.error:
        return Verdict(skipped=f"PyTorch cannot run the example: {example.run.error}")
    if _is_random(eager, example.run):
        return Verdict(skipped="its result is random")
    if example.passed:
        return replace(_search(eager, runtime, declaration, judge, example.run), example=example)
    if example.rejected or (declaration.example_is_checked and not example.same_shapes):
        return Verdict(skipped=example.rejected or "outside an export, the model returns other outputs")
    position = blame.cause(eager, runtime, example.inputs, ()).position
    remedy = "Look there for a wrong translation, code that acts otherwise in an export, or state outside the model."
    return _failed("on the example", example, blame.Cause(position, "", remedy))


def forgotten_eval(eager: Eager) -> Verdict | None:
    """The failure, if a model that was exported in training mode computes something else in eval mode."""
    training = eager.run(eager.example)
    eager.calls_eval = True
    inference = eager.run(eager.example)
    if training.error or inference.error or _is_random(eager, inference):
        return None
    difference = compare(inference.outputs, training.outputs, sides=("eval mode", "training mode"))
    cause = blame.Cause(Position(), "", "Call model.eval() before the export.")
    outcome = Outcome(eager.example, inference, difference=difference or "")
    return _failed("in training mode", outcome, cause) if difference else None


def _is_random(eager: Eager, run: Run) -> bool:
    """Some models draw a number that only training uses."""
    return run.drew_random_numbers and bool(compare(run.outputs, eager.run(eager.example, seed=1).outputs))


def _on_example(eager: Eager, judge: Judge) -> Outcome:
    """Also finds out which outputs the export kept, and whether the model takes a path of its own for exports."""
    if (first := judge.judge(eager.example)).run.error:
        eager.needs_grad = True  # perhaps, for `torch.autograd.grad`
        first = judge.judge(eager.example)
    for keeps_numbers, as_exported in ((False, False), (True, True), (False, True)):
        if first.passed or (first.same_shapes and not keeps_numbers):  # the same outputs need no other choice of them
            continue
        eager.keeps_numbers, eager.as_exported = keeps_numbers, as_exported
        if (other := judge.judge(eager.example)).passed:
            return other
    eager.keeps_numbers, eager.as_exported = True, False
    return first


def _search(eager: Eager, runtime: Runtime, declaration: Declaration, judge: Judge, run: Run) -> Verdict:
    example, rows = eager.example, run.watch.table_rows
    shapes = axes.shapes_of(example)
    pairs = zip(declaration.names, eager.names, strict=True)
    aliases = [dict.fromkeys(pair if pair[0].isidentifier() else (pair[1], pair[0] or pair[1])) for pair in pairs]
    judge.masks = masks.recognised(example, [" ".join(each) for each in aliases], list(rows))
    free = axes.tied(declaration.dimensions, shapes, [next(iter(each)) for each in aliases], judge.masks)
    calls: list[recording.Call] = []
    if free and declaration.guards is None and not isinstance(eager.model, torch.jit.ScriptModule):
        with suppress(Exception):  # the other sizes are still tried
            calls = recording.traced(eager, example, with_lines=False)

    def suspicious(axis: Axis) -> list[int]:
        beside_guards = sizes.beside_guards(axis, declaration.guards or (), shapes)
        return sizes.within(axis, [*beside_guards, *recording.thresholds(calls, axis)])

    def cause(outcome: Outcome) -> blame.Cause:
        at = axes.shapes_of(outcome.inputs)
        broken = declaration.guards and [each for each in declaration.guards if not each.holds(at)]
        changed = {
            (number, dim)
            for number, shape in enumerate(at)
            for dim, size in enumerate(shape)
            if size != shapes[number][dim]
        }
        if outcome.runtime_failed and changed - {(each.input, each.dim) for each in declaration.dimensions}:
            return blame.Cause(Position(), "The export declares no such size.", "Declare that axis as dynamic.")
        return blame.cause(eager, runtime, outcome.inputs, broken)

    passed_own = 0
    for number, inputs in enumerate(_own_inputs(example, aliases)):
        if (outcome := judge.judge(inputs)).difference:
            return _failed(f"on case {number} of {own_inputs.VARIABLE}", outcome, cause(outcome))
        if outcome.rejected:
            strict.problem(f"case {number} of {own_inputs.VARIABLE} was not compared: {outcome.rejected}")
        passed_own += outcome.passed
    values = Values(example, free, judge.masks, rows)
    search = Search(judge, values, run)
    try:
        verdict = search.run(suspicious)
    except Failed as failed:
        when, outcome = search.smallest(failed)
        return _failed(when, outcome, cause(outcome))
    verdict.others += [f"{passed_own} of your own"] * bool(passed_own)
    verdict.passed += passed_own
    return verdict


def _own_inputs(example: Sequence[torch.Tensor], names: Sequence[dict[str, None]]) -> list[list[torch.Tensor]]:
    if not (path := settings.path(own_inputs.VARIABLE)):
        return []
    try:
        return own_inputs.read(path, example, names)
    except own_inputs.BadInputs as error:
        strict.problem(f"{own_inputs.VARIABLE}={path!r} is not used: {error}")
        return []


def _failed(when: str, outcome: Outcome, cause: blame.Cause) -> Verdict:
    details = outcome.difference, cause.explanation, cause.remedy
    return Verdict(Failure(when, *details, cause.position, outcome.inputs, outcome.run.outputs))
