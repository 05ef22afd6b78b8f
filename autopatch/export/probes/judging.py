"""Compare the export with the eager model on one set of inputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch

from autopatch.export.comparison import TOLERANCES, compare, whole_model_slack
from autopatch.export.probes import masks
from autopatch.export.probes.eager import Eager, Run
from autopatch.export.probes.runtime import Runtime, RuntimeFailure
from autopatch.export.probes.watching import NO_LIMIT, Limit


@dataclass
class Outcome:
    inputs: Sequence[torch.Tensor]
    run: Run  # of the eager model
    rejected: str = ""  # why that is no reference for these inputs
    difference: str = ""
    actual: Sequence[torch.Tensor] = ()
    runtime_failed: bool = False

    @property
    def passed(self) -> bool:
        return not self.rejected and not self.difference

    @property
    def same_shapes(self) -> bool:
        return [each.shape for each in self.run.outputs] == [each.shape for each in self.actual]

    @property
    def largest_error(self) -> float:
        pairs = [pair for pair in zip(self.run.outputs, self.actual, strict=True) if pair[0].is_floating_point()]
        errors = ((one.double() - other.double()).nan_to_num(0, 0, 0).abs() for one, other in pairs)
        return max((float(each.max()) for each in errors if each.numel()), default=0)


class Judge:
    def __init__(self, eager: Eager, runtime: Runtime) -> None:
        self._eager, self._runtime = eager, runtime
        self.masks: Mapping[int, masks.Mask] = {}
        # An accelerator may multiply float32 with as few digits as float16 has.
        on_cpu = all(each.type == "cpu" for each in eager.devices)
        self._precision = runtime.precision if on_cpu or runtime.precision.itemsize == 2 else torch.float16

    def judge(self, inputs: Sequence[torch.Tensor], limit: Limit = NO_LIMIT, like: Run | None = None) -> Outcome:
        """like: the example's run. Inputs are outside the model's domain if only they give NaN, or nothing."""
        inputs = self._runtime.rounded(inputs)
        run = self._eager.run(inputs, limit)
        if run.error:
            return Outcome(inputs, run, rejected=run.error)
        if like and _is_degenerate(run) and not _is_degenerate(like):
            return Outcome(inputs, run, rejected="its result is empty or not finite")
        try:
            outcome = Outcome(inputs, run, actual=self._runtime.run(inputs))
        except RuntimeFailure as error:
            difference = f"{self._runtime.name} fails: {' '.join(str(error).split())[:600]}"
            return Outcome(inputs, run, difference=difference, runtime_failed=True)
        if outcome.same_shapes:
            outcome.actual = [self._like(*pair, outcome) for pair in zip(run.outputs, outcome.actual, strict=True)]
        noise = cache(lambda: self._eager.noise(inputs, run.outputs, limit))
        found = compare(
            run.outputs,
            outcome.actual,
            # The noise leaves whole numbers alone, and misses most 16-bit roundings. There the inputs set a floor.
            inputs=(each for each in inputs if self._precision.itemsize == 2 or _is_whole(each)),
            noise=noise,
            precision=self._precision,
            slack=whole_model_slack(self._precision),
            sides=("PyTorch", self._runtime.name),
        )
        if found and any(each is None for each in noise()):
            return replace(outcome, rejected="rounding decides the shape of its result")
        return replace(outcome, difference=found or "")

    def _like(self, right: torch.Tensor, got: torch.Tensor, outcome: Outcome) -> torch.Tensor:
        """A runtime may hold a number in a type of another width.

        Attention is undefined for a padded token that sees no key, so any finite value is right at padded positions.
        """
        if right.is_floating_point() == got.is_floating_point():
            got = got.to(right.dtype)
        if got.dtype != right.dtype or not outcome.run.watch.has_blind_rows:
            return got
        return torch.where(masks.padding(right, outcome.inputs, self.masks) & got.isfinite(), right, got)


def _is_degenerate(run: Run) -> bool:
    is_empty = not any(each.numel() for each in run.outputs)
    return is_empty or not all(map(_is_finite, run.outputs))


def _is_finite(tensor: torch.Tensor) -> bool:
    """By its extremes, which takes one pass and no memory."""
    is_checked = tensor.dtype in TOLERANCES and tensor.numel() > 0
    return not is_checked or all(map(math.isfinite, tensor.aminmax()))


def _is_whole(tensor: torch.Tensor) -> bool:
    return tensor.dtype in TOLERANCES and bool(tensor.equal(tensor.round()))
